// Draws tasks and arrows. The less room a task has, the less is drawn of it, which bounds a frame's work.

import { duration } from "./graph.js";

export const RADIUS = 17;
const HUES = [212, 32, 152, 282, 188, 326, 84, 250];
const MAX_DETAILED = 600;
const MAX_ARROW_PIXELS = 200_000;
const TURN = 2 * Math.PI;

const shades = [];
const pixelValues = new Map();

export function machineColour(index, darkness = 1) {
  const hue = HUES[index] ?? (index * 137) % 360;
  const lightness = Math.round(80 - 48 * darkness);
  return ((shades[hue] ??= [])[lightness] ??= `hsl(${hue} 62% ${lightness}%)`);
}

/** How far along a running task seems: by its own word, or else by how long the others took. */
function advance(task, graph) {
  if (task.ended === undefined && task.progress) return task.progress;
  const elapsed = graph.now - task.started?.time;
  if (!graph.timed || !(elapsed > 0)) return 0.15;
  return Math.min(1, duration(task) ? elapsed / duration(task) : elapsed / (elapsed + (graph.usual || 1)));
}

function fill(task, graph) {
  const machine = graph.machines.get(task.machine) ?? 0;
  if (task.shown === "done") return machineColour(machine);
  if (task.shown === "running") return machineColour(machine, 0.45 * advance(task, graph));
  if (task.shown === "ready") return "#b4bdc7";
  if (task.shown === "unfinished") return "#f5b942";
  return task.shown === "failed" ? "#c62828" : "#fff";
}

/** One task. Each state has a shape of its own: dashes, a plain ring, an arc, a tick, a cross, a dash, two bars. */
export function paintTask(pen, task, graph, x, y, radius, theme) {
  const state = task.shown;
  pen.beginPath();
  if (state === "failed") pen.roundRect(x - radius, y - radius, 2 * radius, 2 * radius, radius / 4);
  else pen.arc(x, y, radius, 0, TURN);
  pen.fillStyle = fill(task, graph);
  pen.fill();
  const dashed = ["waiting", "skipped", "unstarted"].includes(state);
  pen.setLineDash(dashed ? [radius / 3, radius / 3] : []);
  pen.strokeStyle = dashed ? "#566575" : theme.edge;
  pen.lineWidth = dashed ? Math.min(2, radius / 4) : 1;
  pen.stroke();
  pen.setLineDash([]);
  if (state === "running") {
    pen.beginPath();
    pen.arc(x, y, radius, -TURN / 4, TURN * (Math.max(0.15, 0.9 * advance(task, graph)) - 0.25));
    pen.strokeStyle = theme.text;
    pen.lineWidth = Math.max(2, radius / 5);
    pen.stroke();
  }
  const ink = state === "done" || state === "failed" ? "#fff" : "#17222e";
  if (radius < 11 || !task.id) return paintSign(pen, state, x, y, radius * 0.45, ink);
  pen.fillStyle = ink;
  pen.font = `600 ${Math.round(radius * (task.id.length > 3 ? 0.56 : 0.74))}px ${theme.font}`;
  pen.fillText(shorten(task.id, 5), x, y + 1, radius * 1.7);
  if (state in SIGNS) {
    const [left, top] = [x + radius * 0.8, y - radius * 0.8];
    pen.beginPath();
    pen.arc(left, top, radius * 0.4, 0, TURN);
    pen.fillStyle = theme.text;
    pen.fill();
    paintSign(pen, state, left, top, radius * 0.19, theme.card);
  }
}

const SIGNS = {
  done: [[-1, 0, -0.25, 0.75], [-0.25, 0.75, 1, -0.75]],
  failed: [[-1, -1, 1, 1], [-1, 1, 1, -1]],
  skipped: [[-1, 0, 1, 0]],
  unfinished: [[-0.55, -1, -0.55, 1], [0.55, -1, 0.55, 1]],
};

function paintSign(pen, state, x, y, size, ink) {
  pen.beginPath();
  for (const [a, b, c, d] of SIGNS[state] ?? []) {
    pen.moveTo(x + a * size, y + b * size);
    pen.lineTo(x + c * size, y + d * size);
  }
  pen.strokeStyle = ink;
  pen.lineWidth = Math.max(1.3, size / 2.5);
  pen.stroke();
}

const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

export function paintGraph(pen, graph, camera, theme, { chosen, critical }) {
  const { scale, width, height } = camera;
  const radius = RADIUS * scale;
  const margin = 4 * radius;
  const visible = graph.tasks.filter((task) => {
    task.left = task.x * scale + camera.x;
    task.top = task.y * scale + camera.y;
    return task.shown && task.left > -margin && task.left < width + margin && task.top > -margin && task.top < height + margin;
  });
  const detailed = visible.length <= MAX_DETAILED && radius >= 3;
  const labelled = radius >= 11 && camera.cellY * scale > 2 * radius + 16;
  let budget;
  const arrow = (from, to, colour, thickness) => {
    const [dx, dy] = [to.left - from.left, to.top - from.top];
    const length = Math.hypot(dx, dy);
    if (!from.shown || !to.shown || !length || budget < 0) return;
    budget -= 20 + Math.min(length, width + height);
    const [ux, uy] = [dx / length, dy / length];
    const [x, y] = [to.left - ux * (radius + 2), to.top - uy * (radius + 2)];
    const head = Math.min(8, radius * 0.42);
    pen.beginPath();
    pen.moveTo(from.left, from.top);
    pen.lineTo(x, y);
    if (detailed) {
      pen.moveTo(x - head * (ux + uy / 2), y - head * (uy - ux / 2));
      pen.lineTo(x, y);
      pen.lineTo(x - head * (ux - uy / 2), y - head * (uy + ux / 2));
    }
    pen.strokeStyle = colour;
    pen.lineWidth = thickness;
    pen.stroke();
  };
  if (detailed) {
    budget = MAX_ARROW_PIXELS;
    const inView = new Set(visible);
    pen.globalAlpha = critical ? 0.25 : 0.65;
    for (const task of visible) {
      for (const other of task.after) arrow(other, task, theme.edge, 1);
      for (const other of task.before) if (!inView.has(other)) arrow(task, other, theme.edge, 1);
    }
    pen.globalAlpha = 1;
  } else {
    paintCrowd(pen, visible, graph, radius, critical);
  }
  budget = MAX_ARROW_PIXELS / 4;
  for (const task of visible) {
    if (task.critical && task.via) arrow(task.via, task, theme.warn, 3);
    if (task.inCycle) for (const other of task.after) if (other.inCycle) arrow(other, task, theme.bad, 3);
  }
  budget = MAX_ARROW_PIXELS / 8;
  for (const other of chosen?.after ?? []) arrow(other, chosen, theme.accent, 2);
  for (const other of chosen?.before ?? []) arrow(chosen, other, theme.accent, 2);

  for (const task of detailed ? visible : []) {
    if (critical) pen.globalAlpha = task.critical || task === chosen ? 1 : 0.35;
    paintTask(pen, task, graph, task.left, task.top, radius, theme);
    if (labelled) paintLabel(pen, task, camera, theme);
  }
  pen.globalAlpha = 1;
  if (chosen?.shown) {
    pen.beginPath();
    pen.arc(chosen.left, chosen.top, radius + 5, 0, TURN);
    pen.strokeStyle = theme.accent;
    pen.lineWidth = 2.5;
    pen.stroke();
  }
}

/** Too many tasks for a drawing call each: squares, written straight into the pixels. Failures are larger. */
function paintCrowd(pen, tasks, graph, radius, critical) {
  const { width, height } = pen.canvas;
  const image = pen.createImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const ratio = devicePixelRatio;
  const square = (task, least) => {
    const side = Math.max(least, Math.floor(2.4 * radius * ratio));
    const left = Math.round(task.left * ratio - side / 2);
    const top = Math.round(task.top * ratio - side / 2);
    if (left + side <= 0) return;
    const value = (critical && !task.critical ? 0x59000000 : 0xff000000) | pixelValue(pen, fill(task, graph));
    for (let y = Math.max(0, top); y < Math.min(height, top + side); y++) {
      pixels.fill(value, y * width + Math.max(0, left), y * width + Math.min(width, left + side));
    }
  };
  for (const task of tasks) square(task, 1);
  for (const task of tasks) if (task.shown === "failed") square(task, Math.round(7 * ratio));
  pen.putImageData(image, 0, 0);
}

function pixelValue(pen, colour) {
  if (!pixelValues.has(colour)) {
    pen.fillStyle = colour; // It reads back as #rrggbb. Pixels hold the bytes the other way round.
    pixelValues.set(colour, parseInt(pen.fillStyle.match(/\w\w/g).reverse().join(""), 16));
  }
  return pixelValues.get(colour);
}

function paintLabel(pen, task, { scale, cellX }, theme) {
  const size = Math.max(11, Math.round(10 * scale));
  const room = cellX * scale - 4;
  const label = [shorten(task.name, Math.floor(room / (0.52 * size))), task.left, task.top + RADIUS * scale + size, room];
  pen.font = `${size}px ${theme.font}`;
  pen.strokeStyle = theme.inset;
  pen.lineWidth = 4;
  pen.strokeText(...label);
  pen.fillStyle = theme.text;
  pen.fillText(...label);
}
