// The event feed.

import { $, el } from "./dom.js";

const KEPT = 100;

const joined = (separator, ...words) => words.filter(Boolean).join(separator);

export function addEvent({ id, label, stream, kind, score, received }) {
  const time = new Date(received ? 1000 * received : Date.now()).toLocaleTimeString();
  const row = el("li", { eventId: id },
    el("b.name", {}, label), el("span.score", {}, score.toFixed(2)),
    el("small.name", {}, `${kind} in ${stream}`), el("small", {}, time));
  $("events").prepend(row);
  $("events").children[KEPT]?.remove();
}

/** Recognitions and associations come on separate topics, so an association may arrive before its cause. */
export function addAssociation({ cause, recalled }, isRetry = false) {
  const row = [...$("events").children].find((row) => row.eventId === cause);
  const words = recalled.map(({ object, color, shape, action }) => `${object}: ${joined(", ", joined(" ", color, shape), action)}`);
  if (row) row.append(el("small.name.recall", {}, `Recalls ${words.join("; ")}`));
  else if (!isRetry) setTimeout(() => addAssociation({ cause, recalled }, true), 500);
}
