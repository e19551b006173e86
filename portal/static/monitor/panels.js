// The parts around the canvas: the legend, one task's details, and the table.

import { machineColour, paintTask } from "./paint.js";
import { themeOf } from "./stage.js";
import { COLUMNS, count, element, facts, RARE_STATES, STATES } from "./words.js";

const PAGE = 50;
const MAX_MACHINES = 16;

/** Leaves a part alone while its content is the same, so that it can be selected and isn't announced again. */
export function refill(node, content, children) {
  const key = JSON.stringify(content);
  if (node.shownContent !== key) node.replaceChildren(...children());
  node.shownContent = key;
}

export function showLegend(list, graph, counts) {
  const theme = themeOf(list);
  const machines = [...graph.machines.keys()].slice(0, MAX_MACHINES);
  const states = Object.keys(STATES).filter((state) => !RARE_STATES.includes(state) || counts[state]);
  const others = graph.machines.size - machines.length;
  refill(list, [counts, machines, others, theme], () => [
    ...states.map((state) => {
      const sign = element("canvas", { width: 40, height: 40 });
      const pen = sign.getContext("2d");
      pen.scale(2, 2);
      paintTask(pen, { shown: state, progress: 0.6 }, graph, 10, 10, 8, theme);
      return element("li", {}, sign, `${STATES[state]} `, element("b", {}, counts[state].toLocaleString("en")));
    }),
    ...machines.map((name, index) => {
      const swatch = element("i");
      swatch.style.background = machineColour(index);
      return element("li", { className: "graph-machine" }, swatch, element("span", {}, name));
    }),
    ...(others ? [element("li", {}, `and ${count(others, "more machine")}`)] : []),
  ]);
}

export function showDetails(box, task, graph, camera) {
  const values = task?.shown ? facts(task, graph) : null;
  refill(box, values, () => {
    if (!values) return [];
    const [id, name] = values;
    const pairs = values.flatMap((value, index) =>
      index > 1 && value ? [element("dt", {}, COLUMNS[index]), element("dd", {}, value)] : [],
    );
    return [element("strong", {}, `Task ${id}${name && `: ${name}`}`), element("dl", {}, ...pairs)];
  });
  if (!values) return;
  const place = (at, size, room) => `${Math.max(4, at + 24 + size < room ? at + 24 : Math.min(room, at - 24) - size)}px`;
  // The second term keeps the box inside a window that has shrunk and is not yet redrawn.
  box.style.left = `min(${place(task.left, box.offsetWidth, camera.width)}, max(4px, 100% - ${box.offsetWidth}px))`;
  box.style.top = place(task.top, box.offsetHeight, camera.height);
}

export class Table {
  page = 0;

  constructor(changed) {
    const turn = (label, step) =>
      element("button", { type: "button", className: "quiet", onclick: () => changed((this.page += step)) }, label);
    const options = Object.entries(STATES).map(([value, label]) => element("option", { value }, label));
    this.filter = element("select", { ariaLabel: "Show tasks", onchange: () => changed((this.page = 0)) });
    this.filter.append(element("option", { value: "" }, "All states"), ...options);
    [this.body, this.place] = [element("tbody"), element("span", { className: "muted" })];
    [this.back, this.on] = [turn("Previous", -1), turn("Next", 1)];
    const head = element("thead", {}, element("tr", {}, ...COLUMNS.map((name) => element("th", { scope: "col" }, name))));
    this.node = element(
      "div",
      { className: "graph-table", hidden: true },
      element("div", { className: "graph-rows", tabIndex: 0 }, element("table", {}, head, this.body)),
      element("div", { className: "graph-tools" }, this.filter, this.back, this.on, this.place),
    );
  }

  show(graph, onlyCritical) {
    const state = this.filter.value;
    const tasks = graph.tasks.filter((task) => task.shown && (!state || task.shown === state) && (!onlyCritical || task.critical));
    const pages = Math.max(1, Math.ceil(tasks.length / PAGE));
    this.page = Math.max(0, Math.min(this.page, pages - 1));
    const rows = tasks.slice(this.page * PAGE, (this.page + 1) * PAGE).map((task) => facts(task, graph));
    refill(this.body, rows, () => rows.map((row) => element("tr", {}, ...row.map((text) => element("td", {}, text)))));
    this.place.textContent = `${count(tasks.length, "task")}, page ${this.page + 1} of ${pages}`;
    this.back.disabled = this.page === 0;
    this.on.disabled = this.page === pages - 1;
  }
}
