// Orders a graph, places its tasks in layers, and finds its cycles and its critical path. No recursion: chains are long.

import { duration } from "./graph.js";

/** Give each task `depth` and `across`, in cells. Returns the order, the size, and one cycle if there is any. */
export function layOut(tasks) {
  const { order, cycle } = sort(tasks);
  const layers = [];
  for (const task of order) (layers[task.layer] ??= []).push(task);
  const widest = Math.max(12, Math.ceil(Math.sqrt(tasks.length)));
  let depth = 0;
  let breadth = 0;
  for (const layer of layers) {
    for (const task of layer) {
      task.pull = task.after.reduce((sum, other) => sum + (other.across || 0), 0) / (task.after.length || 1);
    }
    layer.sort((a, b) => a.pull - b.pull); // Near what it depends on, so that fewer arrows cross.
    const lines = Math.ceil(layer.length / widest); // A very wide layer is folded.
    const width = Math.ceil(layer.length / lines);
    layer.forEach((task, index) => {
      task.depth = depth + (index % lines);
      task.across = Math.floor(index / lines) - (width - 1) / 2;
    });
    depth += lines;
    breadth = Math.max(breadth, width);
  }
  return { order: layers.flat(), cycle, depth, breadth };
}

function sort(tasks) {
  for (const task of tasks) {
    task.unmet = task.after.length;
    task.layer = 0;
    task.inCycle = false;
  }
  const order = tasks.filter((task) => !task.unmet);
  let cycle = [];
  let stuck = 0;
  for (let index = 0; index < tasks.length; index++) {
    if (index === order.length) {
      // All that is left waits for a cycle. Let one task go, so that the rest can still be drawn.
      while (tasks[stuck].unmet <= 0) stuck++;
      if (!cycle.length) cycle = cycleBehind(tasks[stuck]);
      tasks[stuck].unmet = 0;
      order.push(tasks[stuck]);
    }
    for (const next of order[index].before) {
      if (next.unmet <= 0) continue;
      next.layer = Math.max(next.layer, order[index].layer + 1);
      if (--next.unmet === 0) order.push(next);
    }
  }
  for (const task of cycle) task.inCycle = true;
  return { order, cycle };
}

function cycleBehind(task) {
  const path = new Set();
  for (; !path.has(task); task = task.after.find((other) => other.unmet > 0)) path.add(task);
  const steps = [...path];
  return steps.slice(steps.indexOf(task));
}

/** The chain of dependencies that took longest; among equals, the one with most tasks. Marks its tasks. */
export function criticalPath(order) {
  const longer = (a, b) => !b || a.total > b.total || (a.total === b.total && a.layer > b.layer);
  let end = null;
  for (const task of order) {
    task.critical = false;
    task.via = null;
    for (const other of task.after) {
      if (other.layer < task.layer && longer(other, task.via)) task.via = other;
    }
    task.total = (task.via?.total ?? 0) + (duration(task) ?? 0);
    if (longer(task, end)) end = task;
  }
  let length = 0;
  for (let task = end; task; task = task.via, length++) task.critical = true;
  return { length, seconds: end?.total ?? 0 };
}
