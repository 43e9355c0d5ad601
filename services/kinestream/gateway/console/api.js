// The console's HTTP and WebSocket client for the gateway.

import { $ } from "./dom.js";

const RECONNECT_MS = 1000;

const token = sessionStorage.getItem("token");

$("login").oncancel = (event) => event.preventDefault();
$("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("token").value);
  location.reload();
};

/** The URL is relative, so that a proxy may serve the gateway under a path. */
const address = (route, query = []) => new URL(`v1/${route}?${new URLSearchParams(query)}`, location.href);

export const streamRoute = (stream, rest) => `streams/${encodeURIComponent(stream)}/${rest}`;

/** Returns the answer as JSON, or as a Blob if it is a picture. An error carries the gateway's own message. */
export async function call(method, route, { query, body } = {}) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(address(route, query), { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("the gateway does not answer");
  });
  if (response.ok) return response.headers.get("Content-Type").startsWith("image/") ? response.blob() : response.json();
  if (response.status === 401 && !$("login").open) {
    $("login-note").textContent = token ? "That was not it." : "It is what --token was set to.";
    $("login").showModal();
  }
  throw new Error((await response.json().catch(() => ({}))).detail ?? response.statusText);
}

/** A WebSocket that reconnects by itself. If it `resumes`, it continues from its last cursor and misses nothing. */
export class Socket {
  #query;
  #receive;
  #resumes;
  #socket;
  #cursor = null;
  #closed = false;
  #unsent = [];

  constructor(query, receive, { resumes = false } = {}) {
    [this.#query, this.#receive, this.#resumes] = [query, receive, resumes];
    this.#connect();
  }

  get isOpen() {
    return this.#socket.readyState === WebSocket.OPEN;
  }

  send(message) {
    if (this.isOpen) this.#socket.send(message);
    else this.#unsent.push(message);
  }

  close() {
    this.#closed = true;
    this.#socket.close();
  }

  #connect() {
    if (this.#closed) return;
    const url = address("ws", this.#query);
    url.protocol = url.protocol.replace("http", "ws");
    if (token) url.searchParams.set("token", token);
    if (this.#resumes && this.#cursor) url.searchParams.set("after", this.#cursor);
    this.#socket = new WebSocket(url);
    this.#socket.onopen = () => this.#unsent.splice(0).forEach((message) => this.send(message));
    this.#socket.onclose = () => setTimeout(() => this.#connect(), RECONNECT_MS);
    this.#socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      this.#cursor = message.cursor ?? this.#cursor;
      this.#receive(message);
    };
  }
}

/** Bytes from the URL-safe base64 that the gateway writes. */
export const bytesOf = (text) =>
  Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (letter) => letter.charCodeAt(0));

/** Epoch seconds that never run backward. */
export const secondsAt = (stamp = performance.now()) => Math.round(performance.timeOrigin + stamp) / 1000;
