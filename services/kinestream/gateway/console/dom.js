// Functions that build the page. Users' text only ever becomes text nodes and properties, never markup.

const TOAST_MS = 6000;

export const $ = (id) => document.getElementById(id);

/** Makes an element, as in el("button.quiet", { onclick }, "Forget"). Children that are false or missing are left out. */
export function el(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** A dot before the element's text shows this state. */
export function marked(element, state) {
  element.dataset.state = state;
  return element;
}

/** Makes a list show these items. Rows that have not changed stay in place, and so does the keyboard's focus. */
export function showRows(list, items, build) {
  const old = new Map([...list.children].map((row) => [row.shows, row]));
  const rows = items.map((item) => {
    const shows = JSON.stringify(item);
    return old.get(shows) ?? Object.assign(build(item), { shows });
  });
  const controls = () => [...list.querySelectorAll("button, input, select")];
  const focused = controls().indexOf(document.activeElement);
  const kept = new Set(rows);
  for (const row of old.values()) if (!kept.has(row)) row.remove();
  rows.forEach((row, place) => list.children[place] === row || list.insertBefore(row, list.children[place] ?? null));
  if (focused >= 0 && !list.contains(document.activeElement)) (controls()[focused] ?? controls().at(-1))?.focus();
}

/** A screen reader repeats a status whenever it is written, so it is written only when it changes. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

let toastTimer;

export function toast(text) {
  $("toast").textContent = text.charAt(0).toUpperCase() + text.slice(1);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").textContent = ""), TOAST_MS);
}

/** Wraps the handler of a user's action, so that a failure is shown as a toast. */
export const action = (work) => async (event) => {
  event?.preventDefault();
  try {
    await work(event);
  } catch (error) {
    toast(error.message);
  }
};

/** Coalesces calls: those made while the work is under way run it once more. A failure is not retried. */
export function refreshing(work) {
  let running = null;
  let again = false;
  return () => {
    again = true;
    return (running ??= (async () => {
      while (again) {
        again = false;
        await work().catch(() => {});
      }
      running = null;
    })());
  };
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
