// Ties the panels to the gateway, and to the one stream that is being watched.

import { Socket } from "./api.js";
import { Attempts, ENOUGH } from "./attempts.js";
import { Camera } from "./camera.js";
import { $, action, refreshing, setText, toast } from "./dom.js";
import { addAssociation, addEvent } from "./events.js";
import { Facts } from "./facts.js";
import { clearFigures, drawHull, drawRaster, drawRecurrence } from "./figures.js";
import { showServices, showStreams } from "./health.js";
import { showLibrary } from "./library.js";
import { startPad } from "./pad.js";
import { View } from "./view.js";

const POLL_MS = 2000;
const LEARNING_POLL_MS = 250;
const DECIDED_MS = 200; // A run's event has usually arrived this long after the run's end.
const ACTIVE_MS = 8000; // A stream's attempts can change for this long after its last record.
const VERDICT_MS = 4000;
const OBJECT_SUFFIX = ":object";

sessionStorage.tab ??= Math.random().toString(36).slice(2, 6);
const PAD = `pad-${sessionStorage.tab}`;
const CAMERA = `camera-${sessionStorage.tab}`;

let watched = { stream: PAD, mode: "pad", socket: null, heardAt: 0 };
const known = { version: null, worst: "starting", lastTaught: null };
let verdictTimer;
let learningTimer;

const view = new View();
const facts = new Facts(() => refreshStatus());
const attempts = new Attempts(guide, (label) => {
  known.lastTaught = label;
  return refreshStatus();
});
const socket = new Socket([["topic", "recognitions"], ["topic", "associations"]], hear, { resumes: true });
const camera = new Camera(socket, CAMERA);

function hear(message) {
  if (message.seq) camera.answered(message.seq);
  if (message.type === "error") toast(message.detail);
  if (message.type === "associations") {
    addAssociation(message);
    facts.light(message.recalled);
  }
  if (message.type !== "recognitions") return;
  addEvent(message);
  if (![watched.stream, watched.stream + OBJECT_SUFFIX].includes(message.stream)) return;
  showVerdict(`${message.label} · ${message.score.toFixed(2)}`);
  if (message.kind === "object") drawHull(message, view);
  else attempts.refresh();
}

function hearWatched(message) {
  if (message.type === "frames") view.addFrame(message);
  if (message.type === "trajectories" && watched.mode !== "pad") view.addPoints(message);
  if (message.type === "movements") view.addLabels(message);
  if (message.type === "spikes" && message.candidates.length) drawRaster(message.candidates.at(-1));
  if (!["frames", "trajectories"].includes(message.type)) return;
  watched.heardAt = Date.now();
  if (message.end === true) setTimeout(refreshWatched, DECIDED_MS);
}

function watch(stream, kind) {
  const mode = stream === PAD ? "pad" : kind;
  if (stream !== CAMERA) camera.stop();
  watched.socket?.close();
  const streams = mode === "camera" ? [stream, stream + OBJECT_SUFFIX] : [stream];
  const query = [...streams.map((id) => ["stream", id]), ...["trajectories", "frames", "movements", "spikes"].map((name) => ["topic", name])];
  // The gateway reads an id with * or ? in it as a pattern, which other streams may match.
  const hearOwn = (message) => streams.includes(message.stream ?? stream) && hearWatched(message);
  watched = { stream, mode, socket: new Socket(query, hearOwn), heardAt: 0 };
  view.settings = {};
  view.reset(mode);
  clearFigures(mode === "camera");
  showVerdict("");
  $("watched").textContent = stream;
  $("hint").textContent = mode === "pad" ? "Draw here with a mouse, a pen, a finger or the arrow keys" : "Waiting for this stream to send";
  $("use-pad").ariaPressed = stream === PAD;
  $("use-camera").ariaPressed = stream === CAMERA;
  $("strokes-option").hidden = mode !== "pad";
  $("live-options").hidden = mode === "pad";
  $("kind").hidden = mode !== "camera";
  attempts.watch(stream);
  refreshWatched();
}

function showVerdict(text) {
  $("verdict").textContent = text;
  clearTimeout(verdictTimer);
  verdictTimer = setTimeout(() => ($("verdict").textContent = ""), VERDICT_MS);
}

/** Tells the user what to do next. */
function guide() {
  const make = watched.mode === "pad" ? "Draw the same shape" : "Make the same movement";
  const labels = attempts.labels;
  const ticked = attempts.selected.length;
  let text = `Try “${labels.includes(known.lastTaught) ? known.lastTaught : labels[0]}”, or teach something new.`;
  if (known.worst === "learning") text = "Learning…";
  else if (ticked >= ENOUGH) text = "Now name it below, and press Teach.";
  else if (!labels.length) text = `${make} three times.${ticked ? ` That was ${ticked}.` : ""}`;
  setText($("guide"), text);
}

const refreshPlot = refreshing(async () => {
  const { stream, heardAt } = watched;
  if (heardAt || ![PAD, CAMERA].includes(stream)) await drawRecurrence(stream, () => stream === watched.stream);
});

const refreshStreams = refreshing(async () => {
  const streams = await showStreams(watched.stream, watch);
  view.settings = streams.find(({ id }) => id === watched.stream)?.settings ?? view.settings;
});

const refreshWatched = () => Promise.all([attempts.refresh(), refreshPlot(), refreshStreams()]);

const refreshStatus = refreshing(async () => {
  const { worst, version } = await showServices();
  if (version && version !== known.version) {
    const [examples] = await Promise.all([showLibrary(refreshStatus), facts.load()]);
    known.version = version;
    attempts.offer(examples);
  }
  known.worst = worst;
  guide();
  clearTimeout(learningTimer);
  if (worst === "learning") learningTimer = setTimeout(refreshStatus, LEARNING_POLL_MS);
});

async function poll() {
  const isActive = Date.now() - watched.heardAt < ACTIVE_MS;
  if (!document.hidden) await Promise.all([refreshStatus(), isActive ? refreshWatched() : refreshStreams()]);
  setTimeout(poll, POLL_MS);
}

startPad(
  $("view"),
  (message) => {
    view.addPoints(message);
    socket.send(JSON.stringify({ stream: PAD, time_unit: "s", ...message }));
  },
  () => showVerdict(""),
);
$("use-pad").onclick = () => watch(PAD);
$("use-camera").onclick = action(async () => {
  await camera.start();
  watch(CAMERA, "camera");
});

const root = document.documentElement;
root.dataset.theme = localStorage.theme ?? "";
$("theme").onclick = () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = isDark ? "light" : "dark";
};

watch(PAD);
poll();
