// The OpenAPI document as a page. FastAPI's own pages would load their viewers from another site.

import { $, el } from "./dom.js";

document.documentElement.dataset.theme = localStorage.theme ?? "";
const api = await (await fetch("openapi.json")).json();

const prose = (text = "") => text.split("`").map((part, i) => (i % 2 ? el("code", {}, part) : part));
const resolved = (schema) => (schema.$ref ? api.components.schemas[schema.$ref.split("/").at(-1)] : schema);

function typeOf(schema) {
  if (schema.$ref) return resolved(schema).title;
  if (schema.enum) return schema.enum.join(" | ");
  const choices = (schema.anyOf ?? schema.oneOf)?.filter((choice) => choice.type !== "null");
  return choices?.map(typeOf).join(" | ") ?? (schema.items ? `[${typeOf(schema.items)}]` : schema.type);
}

const field = (name, schema, required, text = schema.description) =>
  el("li", {}, el("code", {}, el("b", {}, name), ` ${typeOf(schema)}${required ? ", required" : ""} `), el("small", {}, prose(text)));

function fields(given = {}) {
  const schema = resolved(given.anyOf?.[0] ?? given.items ?? given);
  return Object.entries(schema.properties ?? {}).map(([name, own]) => field(name, own, schema.required?.includes(name)));
}

const part = (title, rows) => el("div", {}, el("p.muted", {}, title), el("ul", {}, rows));
const content = (title, types = {}) =>
  Object.keys(types).length > 0 && part(`${title}: ${Object.keys(types).join(" or ")}`, fields(Object.values(types)[0].schema));

function operation(method, path, { description, parameters = [], requestBody, responses }) {
  const [status, answer] = Object.entries(responses)[0];
  return el("section", {},
    el("h2", {}, el("b", {}, method.toUpperCase()), el("code", {}, path)),
    el("p", {}, prose(description)),
    parameters.length > 0 && part("Parameters", parameters.map((p) => field(p.name, p.schema, p.required, p.description))),
    content("Body", requestBody?.content),
    content(`Answer ${status}`, answer.content));
}

$("operations").append(
  el("p", {}, prose(api.info.description)),
  ...Object.entries(api.paths).flatMap(([path, methods]) => Object.entries(methods).map(([method, about]) => operation(method, path, about))),
);
