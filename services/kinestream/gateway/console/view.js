// The live view of one stream: its latest frame, and its path colored by the labeler's movement labels.

import { bytesOf } from "./api.js";
import { $, el } from "./dom.js";

const COLORS = { U: "#4f9cf9", R: "#22b99a", D: "#f0943f", L: "#c07cf0", N: "#93a1a8", S: "#93a1a8" };
const OTHER_COLOR = "#e8c547";
const TICKS = { s: 1, ms: 1e3, us: 1e6, ns: 1e9 };
const TRAIL_S = { pad: 60, path: 4, camera: 2 };
const MAX_POINTS = 3000;
const LETTER_PIXELS = 36; // A stretch with one label is marked with its letter if it is this long.
const KEPT_FRAMES = 60;
const MARGIN = 30;

const colorOf = (label) => (Object.hasOwn(COLORS, label) ? COLORS[label] : OTHER_COLOR);

export class View {
  settings = {};
  #canvas = $("view");
  #points = [];
  #labels = new Map(); // Each point's movement label, by its time.
  #frames = [];
  #ended = false;
  #due = false;
  #mode = "pad";

  constructor() {
    new ResizeObserver(() => this.#redraw()).observe(this.#canvas);
  }

  /** `mode` is pad, path or camera. */
  reset(mode) {
    this.#frames.splice(0).forEach((frame) => frame.picture.close());
    [this.#mode, this.#points, this.#ended] = [mode, [], false];
    this.#labels.clear();
    this.#canvas.classList.toggle("pad", mode === "pad");
    this.#redraw();
  }

  addPoints({ t = [], x = [], y = [], stroke = [], end = false, time_unit }) {
    const strokes = [stroke].flat();
    t.forEach((time, i) => {
      const seconds = this.#seconds(time, time_unit, this.#mode === "path");
      if (this.#ended || seconds < this.#points.at(-1)?.t - 0.25) [this.#points, this.#ended] = [[], false];
      const lost = x[i] === null || y[i] === null;
      this.#points.push({ t: seconds, x: x[i], y: y[i], stroke: strokes[i] ?? strokes[0], lost });
    });
    this.#ended ||= end;
    const since = this.#points.at(-1)?.t - TRAIL_S[this.#mode];
    this.#points = this.#points.filter((point) => point.t >= since).slice(-MAX_POINTS);
    this.#redraw();
  }

  addLabels({ t, labels }) {
    t.forEach((time, i) => this.#labels.set(time, labels[i]));
    if (this.#labels.size > 4 * MAX_POINTS) this.#labels = new Map([...this.#labels].slice(-2 * MAX_POINTS));
    this.#redraw();
  }

  async addFrame({ t, time_unit, image }) {
    const picture = await createImageBitmap(new Blob([bytesOf(image)])).catch(() => null);
    if (!picture || this.#mode !== "camera") return;
    this.#frames.push({ t: this.#seconds(t, time_unit, true), picture });
    if (this.#frames.length > KEPT_FRAMES) this.#frames.shift().picture.close();
    this.#redraw();
  }

  /** Draws the frame nearest a time, as large as fits. Returns where, as left, top, width and height. */
  drawFrame(context, width, height, t = null) {
    const nearer = (a, b) => (t !== null && Math.abs(a.t - t) < Math.abs(b.t - t) ? a : b);
    if (!this.#frames.length) return null;
    const { picture } = this.#frames.reduce(nearer);
    const scale = Math.min(width / picture.width, height / picture.height);
    const [across, down] = [scale * picture.width, scale * picture.height];
    const box = [(width - across) / 2, (height - down) / 2, across, down];
    context.save();
    if (this.settings.mirror) context.transform(-1, 0, 0, 1, width, 0);
    context.drawImage(picture, ...box);
    context.restore();
    return box;
  }

  #seconds(time, unit, bySettings) {
    return time / TICKS[unit || (bySettings && this.settings.time_unit) || "s"];
  }

  #redraw() {
    if (!this.#due) requestAnimationFrame(() => this.#draw());
    this.#due = true;
  }

  #draw() {
    this.#due = false;
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    Object.assign(this.#canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const context = this.#canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    const box = this.drawFrame(context, width, height);
    const stale = this.#frames.at(-1)?.t - this.#points.at(-1)?.t > TRAIL_S.camera;
    const stretches = stale ? [] : this.#stretches(this.#placing(width, height, box));
    $("hint").hidden = Boolean(box || this.#points.length);

    Object.assign(context, { lineWidth: 5, lineCap: "round", lineJoin: "round", font: "700 13px system-ui" });
    Object.assign(context, { textAlign: "center", textBaseline: "middle" });
    const lettered = [];
    for (const { label, places } of stretches) {
      context.strokeStyle = context.fillStyle = colorOf(label);
      context.beginPath();
      places.forEach((place) => context.lineTo(...place));
      context.stroke();
      const [dx, dy] = [0, 1].map((axis) => places.at(-1)[axis] - places[0][axis]);
      const length = Math.hypot(dx, dy);
      if (length < LETTER_PIXELS || label === "N") continue;
      const [x, y] = places[places.length >> 1];
      context.fillText(label, x - (16 * dy) / length, y + (16 * dx) / length);
      if (label !== lettered.at(-1)) lettered.push(label);
    }
    $("steps").replaceChildren(...lettered.slice(-12).map(chip));
  }

  /** Splits the path into stretches whose steps have the same label. */
  #stretches(place) {
    const stretches = [];
    let open = null;
    this.#points.forEach((point, i) => {
      const before = this.#points[i - 1];
      if (!before || before.lost || point.lost || before.stroke !== point.stroke) return void (open = null);
      const label = (this.#labels.get(point.t) ?? "N").replace(/^S$/, "N");
      if (open?.label !== label) stretches.push((open = { label, places: [place(before)] }));
      open.places.push(place(point));
    });
    return stretches;
  }

  /** Maps points to the canvas. The tracker measures in heights of the frame; other paths are scaled to fit. */
  #placing(width, height, box) {
    if (this.#mode === "pad") return ({ x, y }) => [x, height - y];
    if (box) return ({ x, y }) => [box[0] + x * box[3], box[1] + (1 - y) * box[3]];
    const { aspect = 1, mirror, y_down } = this.settings;
    const upright = ({ x, y }) => [x * aspect * (mirror ? -1 : 1), y_down ? y : -y];
    const places = this.#points.filter((point) => !point.lost).map(upright);
    const ranges = [0, 1].map((axis) => [Math.min, Math.max].map((end) => end(...places.map((p) => p[axis]))));
    const size = [width, height];
    const scale = Math.min(...ranges.map(([low, high], axis) => (size[axis] - 2 * MARGIN) / (high - low || 1e-30)));
    return (point) => upright(point).map((at, i) => size[i] / 2 + scale * (at - (ranges[i][0] + ranges[i][1]) / 2));
  }
}

function chip(label) {
  const element = el("span", {}, label);
  element.style.background = colorOf(label);
  return element;
}
