// The facts, which light up when they are recalled.

import { call } from "./api.js";
import { $, action, counted, el, showRows } from "./dom.js";

const FIELDS = ["color", "shape", "object", "action"];
const SHOWN = 100;
const LIT_MS = 4000;

const folded = (word) => word.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").replace(/\bgrey\b/g, "gray");
const says = (fact, recalled) => FIELDS.every((f) => !fact[f] || folded(fact[f]) === folded(recalled[f] ?? ""));

export class Facts {
  #facts = [];
  #lit = new Set();
  #timer;
  #changed;

  constructor(changed) {
    this.#changed = changed;
    $("add-fact").onsubmit = action(async ({ target: form }) => {
      const body = Object.fromEntries([...new FormData(form)].filter(([, word]) => word.trim()));
      await call("POST", "facts", { body });
      form.reset();
      await changed();
    });
  }

  async load() {
    this.#facts = await call("GET", "facts");
    const count = this.#facts.length;
    $("facts-note").textContent = count > SHOWN ? `${SHOWN} of ${counted(count, "fact")}` : count ? "Press a word to recall by it" : "";
    this.#show();
  }

  light(recalled) {
    const byObject = Map.groupBy(recalled, (found) => folded(found.object));
    this.#lit = new Set(this.#facts.filter((fact) => byObject.get(folded(fact.object))?.some((found) => says(fact, found))));
    clearTimeout(this.#timer);
    if (this.#lit.size) this.#timer = setTimeout(() => this.light([]), LIT_MS);
    this.#show();
  }

  #show() {
    const shown = [...new Set(this.#facts.length > SHOWN ? [...this.#lit, ...this.#facts] : this.#facts)].slice(0, SHOWN);
    showRows($("facts"), shown, (fact) => this.#row(fact));
    shown.forEach((fact, place) => $("facts").children[place].classList.toggle("lit", this.#lit.has(fact)));
  }

  #row(fact) {
    const word = (field) => {
      const onclick = action(async () => this.light(await call("GET", "recall", { query: { [field]: fact[field] } })));
      return fact[field] && el(`button.quiet.name.${field}`, { onclick, title: `Recall by this ${field}` }, fact[field]);
    };
    const onclick = action(async () => {
      if (confirm(`Delete this fact about “${fact.object}”?`)) await this.#changed(await call("DELETE", `facts/${fact.id}`));
    });
    return el("li", {}, word("color"), word("shape"), (fact.color || fact.shape) && "↔", word("object"), fact.action && "↔",
      word("action"), el("button.quiet", { onclick, ariaLabel: `Delete a fact about ${fact.object}` }, "Delete"));
  }
}
