// The library panel: the examples by label, with thumbnails that load as they scroll into view.

import { call } from "./api.js";
import { $, action, counted, el, showRows } from "./dom.js";

const SHOWN = 12; // A label shows this many examples, until the user asks for all.
const opened = new Set();

const loader = new IntersectionObserver((entries) => {
  for (const { target: image } of entries.filter((entry) => entry.isIntersecting)) {
    loader.unobserve(image);
    image.onload = () => URL.revokeObjectURL(image.src);
    call("GET", `examples/${image.dataset.id}/thumbnail`).then(
      (picture) => (image.src = URL.createObjectURL(picture)),
      () => {}, // The example is damaged, or has been forgotten meanwhile.
    );
  }
});

/** Returns the examples. `changed` is called when the user has removed some. */
export async function showLibrary(changed) {
  const examples = await call("GET", "examples");
  const groups = [...Map.groupBy(examples, (example) => example.label)];

  const forget = (question, route, query) =>
    action(async () => {
      if (confirm(question)) await changed(await call("DELETE", route, { query }));
    });

  function tile({ id, label, name }) {
    const image = el("img.thumbnail", { alt: "", title: name ?? "" });
    image.dataset.id = id;
    loader.observe(image);
    const onclick = forget(`Delete this example of “${label}”?`, `examples/${id}`);
    return el("span.example", {}, image, el("button", { onclick, ariaLabel: `Delete an example of ${label}` }, "×"));
  }

  function row({ label, own, isOpen }) {
    const shown = isOpen ? own : own.slice(0, SHOWN);
    const onclick = forget(`Delete “${label}” and its ${counted(own.length, "example")}?`, "examples", { label });
    return el("li", {},
      el("div", {}, el("b.name", { title: label }, label), el("small", {}, label === "none" ? "background" : own[0].kind)),
      el("div.examples", {}, shown.map(tile),
        shown.length < own.length &&
          el("button.quiet", { onclick: () => show(opened.add(label)) }, `${own.length - shown.length} more`),
        own.map(({ id, problem }) => problem && el("small.problem", {}, `Example ${id} cannot be used: ${problem}`))),
      el("button.quiet", { onclick, ariaLabel: `Delete ${label}` }, "Delete"));
  }

  const show = () => showRows($("library"), groups.map(([label, own]) => ({ label, own, isOpen: opened.has(label) })), row);
  show();
  $("library-note").textContent = examples.length ? `${counted(groups.length, "label")}, ${counted(examples.length, "example")}` : "";
  $("labels").replaceChildren(...groups.map(([label]) => el("option", { value: label })));
  return examples;
}
