// Joins events into a graph. Repeats change nothing, and a task's state only moves forwards.

const MAX_TASKS = 100_000;
const MAX_DEPENDENCIES = 1_000_000;
const RANK = { waiting: 0, ready: 1, running: 2, skipped: 3, done: 4, failed: 5 };
const LEFT = { running: "unfinished", waiting: "unstarted" }; // What these become once no more lines can come.

export class TooLarge extends Error {}

/** Every field is there from the start, which keeps loops over many tasks fast. */
function newTask(id) {
  return {
    id, name: "", machine: undefined, detail: undefined, after: [], before: new Set(),
    state: "waiting", shown: null, progress: 0, seconds: undefined, added: undefined, started: undefined, ended: undefined,
    unmet: 0, layer: 0, pull: NaN, depth: 0, across: NaN, inCycle: false, critical: false, via: null, total: NaN,
    x: NaN, y: NaN, left: NaN, top: NaN,
  };
}

export class Graph {
  tasks = [];
  byId = new Map();
  machines = new Map(); // Name to its place in the legend.
  dependencies = 0;
  steps = 0; // Events so far. They are the clock of a graph without times.
  first = Infinity;
  last = -Infinity;
  ended = false;
  reshaped = true; // The layout is out of date.

  constructor(run = "") {
    this.run = run;
  }

  get timed() {
    return this.last > this.first;
  }

  add(event) {
    const task = this.#task(event.task);
    if (event.time !== undefined) {
      this.first = Math.min(this.first, event.time);
      this.last = Math.max(this.last, event.time);
    }
    const mark = { step: ++this.steps, time: event.time, seen: event.time ?? this.last };
    const earliest = (old) => (!old || mark.time < (old.time ?? Infinity) ? mark : old);
    task.added = earliest(task.added);
    for (const id of event.after ?? []) this.#depend(task, this.#task(id));
    task.name = event.name ?? task.name;
    task.progress = Math.max(task.progress, Math.min(event.progress ?? 0, 1));
    const state = event.state ?? "waiting";
    const isNews = RANK[state] >= RANK[task.state];
    for (const key of ["machine", "detail", "seconds"]) {
      if (event[key] !== undefined && (isNews || task[key] === undefined)) task[key] = event[key];
    }
    if (task.machine && !this.machines.has(task.machine)) this.machines.set(task.machine, this.machines.size);
    if (state === "running") task.started = earliest(task.started);
    if (RANK[state] > RANK.running && isNews) task.ended = state === task.state ? earliest(task.ended) : mark;
    if (isNews) task.state = state;
  }

  /** Set each task's `shown` state as it was at `fraction` of the run (null if it wasn't there), and count them. */
  showAt(fraction, isOver) {
    const { timed } = this;
    this.now = timed ? this.first + fraction * (this.last - this.first) : fraction * this.steps;
    const passed = (mark) => mark && (fraction === 1 || (timed ? mark.seen : mark.step) <= this.now);
    for (const task of this.tasks) {
      if (task.added && !passed(task.added)) task.shown = null;
      else if (passed(task.ended)) task.shown = task.state;
      else task.shown = passed(task.started) ? "running" : "waiting";
    }
    const counts = Object.fromEntries([...Object.keys(RANK), ...Object.values(LEFT)].map((state) => [state, 0]));
    for (const task of this.tasks) {
      if (isOver && fraction === 1) task.shown = LEFT[task.shown] ?? task.shown;
      if (task.shown === "waiting" && task.added) {
        if (task.state === "ready" || task.after.every((other) => other.shown === "done")) task.shown = "ready";
      }
      if (task.shown) counts[task.shown]++;
    }
    return counts;
  }

  #task(id) {
    let task = this.byId.get(id);
    if (task) return task;
    if (this.tasks.length === MAX_TASKS) throw new TooLarge("This graph has more than 100,000 tasks, which is the limit.");
    task = newTask(id);
    this.byId.set(id, task);
    this.tasks.push(task);
    this.reshaped = true;
    return task;
  }

  #depend(task, other) {
    if (other.before.has(task)) return;
    if (++this.dependencies > MAX_DEPENDENCIES) {
      throw new TooLarge("This graph has more than 1,000,000 dependencies, which is the limit.");
    }
    other.before.add(task);
    task.after.push(other);
    this.reshaped = true;
  }
}

/** How long a task took, if that is known. */
export function duration(task) {
  const seconds = task.seconds ?? task.ended?.time - task.started?.time;
  return seconds >= 0 ? seconds : undefined;
}
