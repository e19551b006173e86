// The canvas: its camera, and the pointer and keys that move it and choose a task.

import { paintGraph, RADIUS } from "./paint.js";

const CELL = { least: 46, most: 130 };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function themeOf(node) {
  const style = getComputedStyle(node);
  const colours = ["text", "card", "inset", "edge", "accent", "warn", "bad"];
  return { font: style.fontFamily, ...Object.fromEntries(colours.map((name) => [name, style.getPropertyValue(`--${name}`)])) };
}

export class Stage {
  camera = { x: 0, y: 0, scale: 1, cellX: CELL.most, cellY: CELL.most, width: 0, height: 0 };
  fits = true;
  chosen = null;
  tasks = [];
  #pointers = new Map();

  constructor(canvas, changed) {
    Object.assign(this, { canvas, changed });
    new ResizeObserver(changed).observe(canvas);
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
      this.#choose(this.#under(event));
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerleave = (event) => event.pointerType === "mouse" && this.#choose(null);
    canvas.onfocus = () => canvas.matches(":focus-visible") && this.#choose(this.chosen ?? this.#first());
    canvas.onblur = () => this.#choose(null);
    canvas.onkeydown = (event) => this.#press(event);
    canvas.onwheel = (event) => {
      if (!event.ctrlKey && document.activeElement !== canvas) return; // The page still scrolls.
      event.preventDefault();
      this.zoom(event.deltaY < 0 ? 1.15 : 1 / 1.15, event.offsetX, event.offsetY);
    };
  }

  draw(graph, layout, critical) {
    const { canvas, camera } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    if (!width) return;
    Object.assign(camera, { width, height });
    this.tasks = layout.order;
    const sideways = width > height;
    if (this.fits) this.#fitTo(sideways ? [layout.depth, layout.breadth] : [layout.breadth, layout.depth]);
    for (const task of this.tasks) {
      const along = task.depth - (layout.depth - 1) / 2;
      task.x = camera.cellX * (sideways ? along : task.across);
      task.y = camera.cellY * (sideways ? task.across : along);
    }
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio]; // Also clears it.
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineJoin: "round" });
    paintGraph(pen, graph, camera, themeOf(canvas), { chosen: this.chosen, critical });
  }

  zoom(factor, x = this.camera.width / 2, y = this.camera.height / 2) {
    const { camera } = this;
    factor = Math.min(3, Math.max(1e-5, camera.scale * factor)) / camera.scale;
    camera.scale *= factor;
    this.#pan((camera.x - x) * (factor - 1), (camera.y - y) * (factor - 1));
  }

  fit(on) {
    this.fits = on;
    this.changed();
  }

  /** Tasks get as large as the tighter direction allows, and spread out in the other. */
  #fitTo([columns, rows]) {
    const { width, height } = this.camera;
    const [roomX, roomY] = [(width - 16) / columns, (height - 24) / rows];
    const scale = Math.min(1.25, roomX / CELL.least, roomY / CELL.least);
    const [cellX, cellY] = [roomX, roomY].map((room) => Math.min(CELL.most, room / scale));
    Object.assign(this.camera, { scale, cellX, cellY, x: width / 2, y: height / 2 - 4 * scale });
  }

  #pan(dx, dy) {
    this.camera.x += dx;
    this.camera.y += dy;
    this.fit(false);
  }

  #choose(task) {
    if (task === this.chosen) return;
    this.chosen = task;
    this.changed();
  }

  #first() {
    return this.tasks.find((task) => task.shown) ?? null;
  }

  #nearest(distance, limit = Infinity) {
    let best = null;
    for (const task of this.tasks) {
      const found = task.shown ? distance(task) : Infinity;
      if (found < limit) [best, limit] = [task, found];
    }
    return best;
  }

  #under({ offsetX, offsetY }) {
    const reach = Math.max(12, RADIUS * this.camera.scale + 4);
    return this.#nearest((task) => Math.hypot(task.left - offsetX, task.top - offsetY), reach);
  }

  #move(event) {
    const from = this.#pointers.get(event.pointerId);
    if (!from) return this.#choose(this.#under(event));
    const to = [event.offsetX, event.offsetY];
    const gap = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    if (this.fits && gap(from, to) < 5) return; // A shaky click.
    const other = [...this.#pointers.values()].find((point) => point !== from);
    this.#pointers.set(event.pointerId, to);
    if (other) this.zoom(gap(to, other) / (gap(from, other) || 1), ...other);
    else this.#pan(to[0] - from[0], to[1] - from[1]);
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) this.#step(...ARROWS[event.key]);
    else if (event.key === "+" || event.key === "=") this.zoom(1.4, this.chosen?.left, this.chosen?.top);
    else if (event.key === "-") this.zoom(1 / 1.4, this.chosen?.left, this.chosen?.top);
    else if (event.key === "0") this.fit(true);
    else if (event.key === "Escape") this.#choose(null);
    else return;
    event.preventDefault();
  }

  #step(ux, uy) {
    const from = this.chosen;
    if (!from) return this.#choose(this.#first());
    const next = this.#nearest(({ x, y }) => {
      const ahead = (x - from.x) * ux + (y - from.y) * uy;
      return ahead > 0 ? ahead + 2 * Math.abs((x - from.x) * uy + (y - from.y) * ux) : Infinity;
    });
    if (!next) return;
    const { width, height } = this.camera;
    if (next.left < 0 || next.left > width || next.top < 0 || next.top > height) {
      this.#pan(width / 2 - next.left, height / 2 - next.top);
    }
    this.#choose(next);
  }
}
