// The watched stream's recent attempts, and teaching from them.

import { call, streamRoute } from "./api.js";
import { $, action, counted, el, refreshing, showRows, toast } from "./dom.js";

export const ENOUGH = 3; // The console asks for this many examples of a label.
const CHIPS = 3; // An attempt has this many label buttons beside `none`. With more labels, the last is a menu.
const SHOWN = 6;

export class Attempts {
  #stream = null;
  #attempts = [];
  #examples = [];
  #choices = new Map(); // Whether the user ticked or unticked an attempt, by its id.
  #changed;
  #taught;

  /** `changed` is called when the selection may have changed, and `taught` with the label once it is stored. */
  constructor(changed, taught) {
    [this.#changed, this.#taught] = [changed, taught];
    $("kind").onchange = () => this.#show();
    $("teach").onsubmit = action(async ({ submitter }) => {
      const sources = submitter === $("teach-last") ? [{ last: $("last").valueAsNumber }] : this.selected.map(sourceOf);
      await this.#teach($("label").value, sources);
      if (submitter !== $("teach-last")) $("label").value = "";
    });
  }

  /** By default the newest three attempts are selected, stopping at one that fired or was taught. */
  get selected() {
    const settled = this.#attempts.findIndex((attempt) => attempt.taught || attempt.accepted);
    const suggested = this.#attempts.slice(0, settled < 0 ? ENOUGH : Math.min(settled, ENOUGH));
    return this.#attempts.filter((attempt) => this.#choices.get(attempt.id) ?? suggested.includes(attempt));
  }

  /** The attempts whose kind is the one that would be taught. */
  get labels() {
    const kind = $("kind").hidden ? "gesture" : $("kind").value;
    return [...new Set(this.#examples.filter((e) => e.kind === kind && e.label !== "none").map((e) => e.label))];
  }

  watch(stream) {
    [this.#stream, this.#attempts] = [stream, []];
    this.#choices.clear();
    this.#show();
    this.refresh();
  }

  offer(examples) {
    this.#examples = examples;
    this.refresh();
  }

  refresh = refreshing(async () => {
    const stream = this.#stream;
    const attempts = await call("GET", streamRoute(stream, "attempts"));
    if (stream === this.#stream) this.#attempts = attempts.slice(0, SHOWN);
    this.#show();
  });

  async #teach(label, sources) {
    const kind = $("kind").hidden ? undefined : $("kind").value;
    let taught;
    try {
      for (const source of sources) {
        taught = await call("POST", "examples", { body: { label, stream: this.#stream, kind, ...source } });
        this.#choices.set(source.attempt, false);
      }
    } finally {
      if (taught) await this.#taught(taught.example.label);
      await this.refresh();
    }
    if (taught) toast(`Taught ${counted(sources.length, "example")} of “${taught.example.label}”.`);
  }

  #show() {
    const selected = this.selected;
    const labels = this.labels;
    const rows = this.#attempts.map((attempt) => ({ attempt, labels, ticked: selected.includes(attempt) }));
    showRows($("attempts"), rows, (row) => this.#row(row));
    $("teach-selected").disabled = !selected.length;
    $("teach-selected").textContent = selected.length ? `Teach ${counted(selected.length, "attempt")}` : "Teach";
    this.#changed();
  }

  #row({ attempt, labels, ticked }) {
    const { id, taught, event, closest } = attempt;
    const relabel = (label) => this.#teach(label, [sourceOf(attempt)]);
    const unfired = labels.filter((label) => label !== event?.label);
    const likeliest = [closest, event?.runner_up, ...unfired, event?.label].filter((label) => labels.includes(label));
    const others = [...new Set(likeliest)].filter((label) => label !== taught);
    const buttons = others.length > CHIPS ? CHIPS - 1 : CHIPS;
    const chip = (label, title) => el("button.name", { title, onclick: action(() => relabel(label)) }, label);
    const onchange = ({ target }) => {
      this.#choices.set(id, target.checked);
      this.#show();
    };
    const title = taught ? `Taught as ${taught}` : event ? `Recognized: ${event.label}` : "No event";
    return el("li", {},
      el("label", {},
        el("input", { type: "checkbox", checked: ticked, ariaLabel: "Teach this attempt", onchange }),
        el("img.thumbnail", { src: attempt.thumbnail, alt: "" })),
      el("div", {},
        el(event && !taught ? "p.accepted" : "p", {}, el("b", {}, title)),
        el("p.muted", {}, attempt.why)),
      el("div.chips", { role: "group", ariaLabel: "Say what it was" },
        el("small", {}, "It was"),
        others.slice(0, buttons).map((label) => chip(label, `Teach it as ${label}`)),
        others.length > CHIPS &&
          el("select", { ariaLabel: "Teach it as another label", onchange: action(({ target }) => relabel(target.value)) },
            el("option", { hidden: true }, "other"),
            others.slice(buttons).map((label) => el("option", { value: label }, label))),
        taught !== "none" && chip("none", "Teach that this must not fire")));
  }
}

const sourceOf = (attempt) => ({ attempt: attempt.id });
