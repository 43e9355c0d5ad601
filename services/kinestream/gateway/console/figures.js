// What the services see in the watched stream: a spike raster, a recurrence plot and an object's hull.

import { bytesOf, call, streamRoute } from "./api.js";
import { $, counted } from "./dom.js";

const ACCENT = "#14a38b";
const IDLE = "#93a1a850";
const RASTER_ROWS = 62; // Neurons share this many rows, because a row for each would be too thin to see.
const NOTES = { raster: "No candidate yet", recurrence: "No movement yet", hull: "Needs a camera" };

function cleared(name, note) {
  const canvas = $(name);
  const context = canvas.getContext("2d");
  context.reset();
  $(`${name}-note`).textContent = note;
  return [context, canvas.width];
}

export function clearFigures(isCamera) {
  for (const [name, note] of Object.entries(NOTES)) cleared(name, note);
  if (isCamera) cleared("hull", "None seen yet");
}

/** XOR-phase code: neuron i of N fires at i/N of the period if its bit is 1, and half a period later if 0. */
export function drawRaster({ volley }) {
  const bits = [...bytesOf(volley)].flatMap((byte) => [7, 6, 5, 4, 3, 2, 1, 0].map((shift) => (byte >> shift) & 1));
  const [context, side] = cleared("raster", counted(bits.length, "neuron"));
  bits.forEach((bit, i) => {
    const time = (i / bits.length + (1 - bit) / 2) % 1;
    context.fillStyle = bit ^ (i % 2) ? ACCENT : IDLE;
    context.fillRect(4 + time * (side - 10), 4 + ((i % RASTER_ROWS) / RASTER_ROWS) * (side - 8), 2.5, 3.5);
  });
}

export async function drawRecurrence(stream, isWatched) {
  const plot = await createImageBitmap(await call("GET", streamRoute(stream, "recurrence")));
  if (!isWatched()) return;
  const [context, side] = cleared("recurrence", "Dark is alike");
  context.drawImage(plot, 0, 0, side, side);
  Object.assign(context, { globalCompositeOperation: "color", fillStyle: ACCENT }).fillRect(0, 0, side, side);
}

export function drawHull(event, view) {
  const [context, side] = cleared("hull", event.label);
  const [left, top, width, height] = view.drawFrame(context, side, side, event.end) ?? [0, 0, side, side];
  for (const [x, y] of event.hull ?? []) context.lineTo(left + x * width, top + y * height);
  context.closePath();
  Object.assign(context, { strokeStyle: "#2ff0c8", fillStyle: "#2ff0c830", lineWidth: 3, lineJoin: "round" });
  context.fill();
  context.stroke();
}
