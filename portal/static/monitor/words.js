// What is said about a task, in the details and in the table.

import { duration } from "./graph.js";

export const STATES = {
  waiting: "Waiting", ready: "Ready", running: "Running", done: "Done", failed: "Failed",
  skipped: "Skipped", unfinished: "Unfinished", unstarted: "Not started",
};
export const RARE_STATES = ["skipped", "unfinished", "unstarted"];
export const COLUMNS = ["Task", "Name", "State", "Machine", "Started", "Ended", "Took", "After", "Note"];

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function seconds(value) {
  if (!(value >= 0)) return "";
  return value < 1 ? `${(value * 1000).toFixed(value < 0.01 ? 1 : 0)} ms` : `${value.toFixed(2)} s`;
}

export function names(tasks, separator = ", ") {
  const listed = tasks.slice(0, 8).map((task) => task.id).join(separator);
  return tasks.length > 8 ? `${listed} and ${tasks.length - 8} more` : listed;
}

/** One text for each of COLUMNS. Times count from the graph's first event. */
export function facts(task, graph) {
  const begun = !["waiting", "ready", "unstarted"].includes(task.shown);
  const over = begun && !["running", "unfinished"].includes(task.shown);
  const at = (mark) => (mark?.time === undefined ? "" : `+${seconds(mark.time - graph.first)}`);
  const notes = [task.detail, !task.added && "Not added yet", task.inCycle && "In a cycle", task.critical && "Critical path"];
  return [
    task.id,
    task.name,
    STATES[task.shown],
    begun ? (task.machine ?? "") : "",
    begun ? at(task.started) : "",
    over ? at(task.ended) : "",
    over ? seconds(duration(task)) : "",
    names(task.after),
    notes.filter(Boolean).join(" · "),
  ];
}

/** An element with children. Strings become text, never markup. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
