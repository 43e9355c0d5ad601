// The panels that show each service's health, and which streams are sending.

import { call } from "./api.js";
import { $, el, marked, setText, showRows } from "./dom.js";

const LISTED = 50;

function stateOf({ healthy, ready, library, problem }, version) {
  if (!healthy) return "down";
  if (!ready) return "starting";
  if (problem) return "outdated";
  return library && library !== version ? "learning" : "ready";
}

/** Returns the worst of the services' states, and the library's version. */
export async function showServices() {
  const services = await call("GET", "services").catch(() => ({ gateway: { healthy: false } }));
  const version = services.gateway.library;
  const states = Object.entries(services).map(([name, status]) => ({ name, state: stateOf(status, version), problem: status.problem }));
  showRows($("services"), states, ({ name, state, problem }) =>
    marked(el("li", {}, `${name} `, el("small", {}, state), problem && el("small.problem", {}, problem)), state));
  const worst = ["down", "starting", "outdated", "learning", "ready"].find((state) => states.some((s) => s.state === state));
  const down = states.filter(({ state }) => state === "down").map(({ name }) => name);
  const summaries = { down: `Down: ${down.join(", ")}`, starting: "Starting…", outdated: "Could not learn the last change", learning: "Learning…", ready: "All ready" };
  setText(marked($("health"), worst), summaries[worst]);
  return { worst, version };
}

/** Returns the streams. `watch` is given the one that the user picks. */
export async function showStreams(watched, watch) {
  const streams = await call("GET", "streams", { query: { limit: LISTED } });
  const rows = streams.map(({ id, kind, state, quiet_s, problem }) => {
    const minutes = Math.floor(quiet_s / 60);
    return { id, kind, state, problem, since: minutes ? ` for ${minutes} min` : "", isWatched: id === watched };
  });
  rows.sort((a, b) => a.state.localeCompare(b.state) || a.id.localeCompare(b.id));
  showRows($("streams"), rows, ({ id, kind, state, problem, since, isWatched }) =>
    el("li", {},
      marked(el("button.quiet.name", { onclick: () => watch(id, kind), ariaCurrent: isWatched }, id), state),
      el("small", {}, `${kind}, ${state}${since}`),
      problem && el("small.problem", {}, problem)));
  return streams;
}
