// The browser's camera as a stream of frames. It is mirrored, so that the user's right is the picture's.

import { secondsAt } from "./api.js";

const SIDE = 320;
const FRAME_MS = 1000 / 15;
const QUALITY = 0.85;
const MAX_IN_FLIGHT = 4; // No frame is taken while the gateway is more than this many frames behind.

export class Camera {
  #socket;
  #stream;
  #video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
  #canvas = document.createElement("canvas");
  #timer = null;
  #sending = Promise.resolve();
  #sent = 0;
  #answered = 0;

  constructor(socket, stream) {
    [this.#socket, this.#stream] = [socket, stream];
  }

  async start() {
    if (!navigator.mediaDevices) throw new Error("a browser lends its camera only to localhost, or over HTTPS");
    const media = await navigator.mediaDevices.getUserMedia({ video: { width: 640, height: 480 } }).catch((error) => {
      throw new Error(`the camera did not start: ${error.message}`);
    });
    this.stop();
    this.#video.srcObject = media;
    await this.#video.play();
    this.#timer = setInterval(() => this.#take(), FRAME_MS);
  }

  stop() {
    if (this.#timer) this.#take(true);
    clearInterval(this.#timer);
    this.#video.srcObject?.getTracks().forEach((track) => track.stop());
    this.#video.srcObject = this.#timer = null;
  }

  answered(seq) {
    this.#answered = seq;
  }

  #take(end = false) {
    if (!this.#socket.isOpen) this.#answered = this.#sent;
    if (!this.#socket.isOpen || (!end && this.#sent - this.#answered >= MAX_IN_FLIGHT)) return;
    const { videoWidth, videoHeight } = this.#video;
    const scale = Math.min(SIDE / Math.max(videoWidth, videoHeight), 1);
    const canvas = Object.assign(this.#canvas, { width: videoWidth * scale, height: videoHeight * scale });
    const context = canvas.getContext("2d");
    context.scale(-1, 1);
    context.drawImage(this.#video, -canvas.width, 0, canvas.width, canvas.height);
    const header = JSON.stringify({ stream: this.#stream, t: secondsAt(), time_unit: "s", end, seq: ++this.#sent });
    const image = new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", QUALITY));
    this.#sending = this.#sending.then(async () => this.#socket.send(new Blob([header, "\n", await image])));
  }
}
