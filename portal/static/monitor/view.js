// <task-graph feed="URL">: follows a feed, or the pieces of its `source`, and ties the graph to its controls.

import { pieces } from "./feed.js";
import { duration, Graph, TooLarge } from "./graph.js";
import { criticalPath, layOut } from "./layout.js";
import { refill, showDetails, showLegend, Table } from "./panels.js";
import { Stage } from "./stage.js";
import { count, element, names, seconds } from "./words.js";

const MARKUP = `
  <div class="graph-tools">
    <p class="graph-summary" data-part="summary"></p>
    <button type="button" class="quiet" data-part="pause">Pause</button>
    <button type="button" class="quiet" data-part="critical" aria-pressed="false">Critical path</button>
    <button type="button" class="quiet" data-part="table" aria-pressed="false">Table</button>
  </div>
  <div data-part="notices" role="status"></div>
  <div class="graph-stage" data-part="stage">
    <canvas data-part="canvas" tabindex="0" role="application"
      aria-label="Task graph. Arrow keys choose a task, plus and minus zoom, and 0 fits. The table has the same facts."></canvas>
    <p class="graph-empty" data-part="empty"></p>
    <div class="graph-details" data-part="details" aria-live="polite"></div>
  </div>
  <div class="graph-tools">
    <button type="button" class="quiet" data-part="replay">Replay</button>
    <input type="range" data-part="moment" min="0" max="1000" value="1000" aria-label="Moment of the run">
    <span class="graph-clock" data-part="clock"></span>
    <span class="graph-zoom" data-part="zoom">
      <button type="button" class="quiet" data-part="out" aria-label="Zoom out">−</button>
      <button type="button" class="quiet" data-part="in" aria-label="Zoom in">+</button>
      <button type="button" class="quiet" data-part="fit">Auto-fit</button>
    </span>
  </div>
  <ul class="graph-legend" data-part="legend" aria-label="Legend"></ul>`;
const REPLAY_SECONDS = { least: 5, most: 20 };

class TaskGraph extends HTMLElement {
  graph = new Graph();
  fraction = 1; // Of the run, while replaying.
  paused = false;
  skipped = 0;
  piece = {};
  heardAt = performance.now();

  connectedCallback() {
    if (this.parts) return;
    this.innerHTML = MARKUP;
    const parts = Object.fromEntries([...this.querySelectorAll("[data-part]")].map((node) => [node.dataset.part, node]));
    const changed = () => this.changed();
    Object.assign(this, { parts, stage: new Stage(parts.canvas, changed), table: new Table(changed) });
    parts.stage.after(this.table.node);
    parts.pause.onclick = () => this.go(this.fraction, !this.paused);
    parts.replay.onclick = () => this.go(0, false);
    parts.moment.oninput = () => this.go(parts.moment.value / 1000, parts.moment.value < 1000);
    parts.in.onclick = () => this.stage.zoom(1.4);
    parts.out.onclick = () => this.stage.zoom(1 / 1.4);
    parts.fit.onclick = () => this.stage.fit(!this.stage.fits);
    for (const button of [parts.critical, parts.table]) {
      button.onclick = () => changed((button.ariaPressed = button.ariaPressed !== "true"));
    }
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", changed);
    this.follow();
  }

  async follow() {
    for await (const piece of this.source ?? pieces(this.getAttribute("feed"))) {
      while (this.paused) await new Promise((resolve) => (this.resume = resolve));
      try {
        this.take(piece);
      } catch (error) {
        if (!(error instanceof TooLarge)) throw error;
        this.restart();
        this.piece = { error: error.message };
      }
      // A backlog is drawn once a second: drawing after every piece would only delay its end.
      if (!this.piece.more || !(performance.now() - this.drawnAt < 1000)) this.changed();
      if (this.piece.error || !this.isConnected) return;
    }
  }

  take(piece) {
    this.piece = piece;
    if (piece.snapshot) this.restart();
    for (const event of piece.events) {
      if (event.task !== undefined) this.graph.add(event);
      else if (event.end) this.graph.ended = true;
      else if (event.run && event.run !== this.graph.run) {
        if (this.graph.run) this.restart();
        this.graph.run = event.run;
      }
    }
    if (piece.events.length) this.heardAt = performance.now();
    this.skipped += piece.skipped ?? 0;
    this.whySkipped ||= piece.why_skipped;
  }

  restart() {
    Object.assign(this, { graph: new Graph(), skipped: 0, whySkipped: "" });
  }

  go(fraction, paused) {
    Object.assign(this, { fraction, paused, playedAt: performance.now() });
    if (!paused) this.resume?.();
    this.changed();
  }

  changed() {
    // Resting for as long as the last frame took leaves the page half of the time, however large the graph.
    this.frame ??= setTimeout(() => requestAnimationFrame(() => this.draw()), this.frameMs);
  }

  draw() {
    const began = performance.now();
    this.frame = null;
    this.play();
    this.show();
    this.drawnAt = performance.now();
    this.frameMs = this.drawnAt - began;
  }

  play() {
    if (this.paused || this.fraction === 1) return;
    const { timed, first, last } = this.graph;
    const length = Math.min(REPLAY_SECONDS.most, Math.max(REPLAY_SECONDS.least, timed ? last - first : 0));
    this.go(Math.min(1, this.fraction + (performance.now() - this.playedAt) / 1000 / length), false);
  }

  show() {
    const { graph, parts, stage } = this;
    if (graph.reshaped) this.layout = layOut(graph.tasks);
    graph.reshaped = false;
    const counts = graph.showAt(this.fraction, this.piece.finished || graph.ended);
    const over = Boolean(this.piece.finished || graph.ended || this.piece.error);
    if (!over && !this.paused && this.fraction === 1 && graph.timed) graph.now += (performance.now() - this.heardAt) / 1000;
    graph.usual = graph.tasks.reduce((sum, task) => sum + (duration(task) ?? 0), 0) / (counts.done || 1);
    const path = parts.critical.ariaPressed === "true" ? criticalPath(this.layout.order) : null;
    if (!path) for (const task of graph.tasks) task.critical = false;

    const asTable = parts.table.ariaPressed === "true";
    parts.stage.hidden = parts.zoom.hidden = asTable;
    this.table.node.hidden = !asTable;
    stage.chosen = graph.byId.get(stage.chosen?.id) ?? null;
    if (asTable) this.table.show(graph, Boolean(path));
    else stage.draw(graph, this.layout, Boolean(path));
    showDetails(parts.details, stage.chosen, graph, stage.camera);
    showLegend(parts.legend, graph, counts);
    this.showControls(counts, path, over);
    this.showNotices();
  }

  showControls(counts, path, over) {
    const { graph, parts } = this;
    const total = Object.values(counts).reduce((a, b) => a + b);
    const rest = this.piece.error ? "Stopped" : over ? "Finished" : "Live";
    const mode = this.paused ? "Paused" : this.fraction < 1 ? "Replaying" : rest;
    const said = [`${counts.done.toLocaleString("en")} of ${count(total, "task")} done`];
    if (counts.failed) said.push(`${counts.failed.toLocaleString("en")} failed`);
    if (counts.unfinished) said.push(`${counts.unfinished.toLocaleString("en")} unfinished`);
    if (path) said.push(`critical path: ${count(path.length, "task")}, ${seconds(path.seconds)}`);
    refill(parts.summary, [mode, said], () => [element("strong", {}, mode), ` · ${said.join(" · ")}`]);
    Object.assign(this.dataset, { mode: mode.toLowerCase(), tasks: total, done: counts.done });
    parts.pause.textContent = this.paused ? "Resume" : "Pause";
    parts.pause.disabled = mode === "Finished" || mode === "Stopped";
    parts.replay.disabled = parts.moment.disabled = !graph.tasks.length;
    parts.fit.ariaPressed = this.stage.fits;
    parts.moment.value = this.fraction * 1000;
    parts.clock.textContent = graph.timed ? seconds(this.fraction * (graph.last - graph.first)) : "";
    parts.empty.textContent = graph.tasks.length ? "" : over ? "No tasks to show." : "Waiting for the first task.";
  }

  showNotices() {
    const { cycle } = this.layout;
    const notices = [
      ["error", this.piece.error],
      ["error", cycle.length && `These tasks wait for each other in a cycle: ${names([...cycle, cycle[0]], " → ")}.`],
      ["warning", this.piece.notice],
      ["warning", this.skipped && `Skipped ${count(this.skipped, "line")}. The first, because ${this.whySkipped}`],
    ].filter(([, text]) => text);
    refill(this.parts.notices, notices, () => notices.map(([kind, text]) => element("p", { className: `notice ${kind}` }, text)));
  }
}

customElements.define("task-graph", TaskGraph);
