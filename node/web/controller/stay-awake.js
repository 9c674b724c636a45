// Keeps the screen on, since a phone that locks drops out of the show.
//
// Only https pages have the wake lock. Over http the page plays an invisible video of a live stream, which browsers take
// for a video call. The stream is one still picture from a canvas, so it costs the Wi-Fi nothing.

import { element } from "../common/dom.js";

// A phone that has been out of the show for this long may lock again.
const STAY_AWAKE_MS = 60_000;

export class StayAwake {
  constructor() {
    this.isWanted = false;
    this.timer = 0;
    /** @type {Promise<WakeLockSentinel | undefined> | undefined} */
    this.lock = undefined;
    this.canvas = element("canvas", { width: "16", height: "16" });
    this.video = element("video", { playsinline: "", "aria-hidden": "true" });
    // A browser ends both when the page is hidden, and may grant them only after a tap.
    for (const event of ["visibilitychange", "pointerup"]) document.addEventListener(event, () => this.update());
  }

  /** @param {boolean} isConnected */
  follow(isConnected) {
    if (isConnected) {
      clearTimeout(this.timer);
      [this.isWanted, this.timer] = [true, 0];
      this.update();
    } else {
      this.timer ||= setTimeout(() => {
        this.isWanted = false;
        this.update();
      }, STAY_AWAKE_MS);
    }
  }

  /** @private */
  update() {
    if (!this.isWanted || document.hidden) {
      this.lock?.then((lock) => lock?.release());
      this.video.pause();
    } else if (navigator.wakeLock) {
      const forget = () => (this.lock = undefined);
      this.lock ??= navigator.wakeLock
        .request("screen")
        .then((lock) => Object.assign(lock, { onrelease: forget }), forget);
    } else if (this.video.paused) {
      // A browser that can do neither still plays the show.
      this.playVideo().catch(() => {});
    }
  }

  /** @private */
  async playVideo() {
    const context = this.canvas.getContext("2d");
    this.video.muted = true;
    this.video.srcObject ??= this.canvas.captureStream();
    // The stream has a picture only once the canvas is drawn on.
    context?.fillRect(0, 0, 16, 16);
    document.body.append(this.video);
    await this.video.play();
  }
}
