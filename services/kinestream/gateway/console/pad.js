// The drawing pad: a mouse, a pen, a finger or the arrow keys become points, with y up.

import { secondsAt } from "./api.js";
import { $ } from "./dom.js";

const NEXT_STROKE_MS = 900;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const TICK_MS = 16;
const TICK_PIXELS = 4;
const TAP_TICKS = 8; // A tap on an arrow key draws as far as holding it for this many ticks.
const NEXT_KEY_MS = 700;

/** `publish` is given each message for the stream. `began` is called as a new drawing starts. */
export function startPad(canvas, publish, began) {
  let stroke = 0; // This is 0 between drawings.
  let ending;

  const isOn = () => canvas.classList.contains("pad");

  function penDown() {
    clearTimeout(ending);
    if (!stroke++) began();
  }

  function finish() {
    clearTimeout(ending);
    if (stroke) publish({ end: true });
    stroke = 0;
  }

  let pointer = null;

  function trace(events) {
    const { left, bottom } = canvas.getBoundingClientRect();
    publish({
      t: events.map((event) => secondsAt(event.timeStamp)),
      x: events.map((event) => event.clientX - left),
      y: events.map((event) => bottom - event.clientY),
      stroke,
    });
  }

  canvas.onpointerdown = (event) => {
    if (!isOn() || pointer !== null || event.button) return;
    canvas.setPointerCapture((pointer = event.pointerId));
    penDown();
    trace([event]);
  };
  canvas.onpointermove = (event) => {
    const between = event.getCoalescedEvents?.() ?? [];
    if (event.pointerId === pointer) trace(between.length ? between : [event]);
  };
  canvas.onlostpointercapture = (event) => {
    if (event.pointerId !== pointer) return;
    pointer = null;
    if ($("strokes").checked) ending = setTimeout(finish, NEXT_STROKE_MS);
    else finish();
  };

  const held = new Set();
  const owed = []; // It holds a key for each tick that taps have yet to draw.
  let pen = [0, 0];
  let ticker = null;

  function tick() {
    const keys = held.size > 1 ? [...held] : owed.length ? [owed[0]] : [...held];
    owed.shift();
    if (!keys.length) {
      clearInterval(ticker);
      [ticker, ending] = [null, setTimeout(finish, NEXT_KEY_MS)];
      return;
    }
    const bounds = [canvas.clientWidth, canvas.clientHeight];
    for (const key of keys) pen = pen.map((at, i) => Math.min(Math.max(at + TICK_PIXELS * ARROWS[key][i], 0), bounds[i]));
    publish({ t: [secondsAt()], x: [pen[0]], y: [pen[1]], stroke });
  }

  canvas.onkeydown = (event) => {
    if (event.key === "Enter" && !ticker && pointer === null) finish();
    if (!isOn() || !(event.key in ARROWS)) return;
    event.preventDefault();
    if (event.repeat) return;
    if (!stroke) {
      penDown();
      pen = [canvas.clientWidth / 2, canvas.clientHeight / 2];
    }
    clearTimeout(ending);
    held.add(event.key);
    owed.push(...Array(TAP_TICKS).fill(event.key));
    ticker ??= setInterval(tick, TICK_MS);
  };
  canvas.onkeyup = (event) => held.delete(event.key);
  canvas.onblur = () => held.clear();
}
