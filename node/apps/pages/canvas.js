// A canvas of a fixed size, scaled to fit the window, and what the demos draw on it.

export const [WIDTH, HEIGHT] = [1200, 900];
export const [TEXT, DIM, PANEL] = ["#f4f6fb", "#aab3c8", "#181d2c"];

const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector("canvas"));
export const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

/** @type {(number: number, low: number, high: number) => number} */
export const clamp = (number, low, high) => Math.min(high, Math.max(low, number));

/** @type {(low: number, high: number) => number} */
export const random = (low, high) => low + Math.random() * (high - low);

/**
 * Moves `from` most of the way to `to` within `lag` seconds. Frames come a few times a second and the
 * screen is drawn sixty, so this is what makes motion smooth.
 * @type {(from: number, to: number, seconds: number, lag: number) => number}
 */
export const ease = (from, to, seconds, lag) => to + (from - to) * Math.exp(-seconds / lag);

/**
 * Calls `step` with small slices of time, and then `draw`, for every animation frame.
 * @param {(seconds: number) => void} step
 * @param {() => void} draw
 */
export function run(step, draw) {
  const SLICE = 1 / 120;
  let before = performance.now();
  const onAnimationFrame = () => {
    const now = performance.now();
    // A tab that was hidden carries on where it was.
    const seconds = Math.min(0.25, (now - before) / 1000);
    const slices = Math.ceil(seconds / SLICE);
    before = now;
    for (let slice = 0; slice < slices; slice++) step(seconds / slices);

    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) =>
      Math.round(size * devicePixelRatio),
    );
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const scale = Math.min(width / WIDTH, height / HEIGHT);
    context.resetTransform();
    context.clearRect(0, 0, width, height);
    context.setTransform(scale, 0, 0, scale, (width - scale * WIDTH) / 2, (height - scale * HEIGHT) / 2);
    draw();
    requestAnimationFrame(onAnimationFrame);
  };
  requestAnimationFrame(onAnimationFrame);
}

/** @type {(x: number, y: number, width: number, height: number, color: string, radius?: number) => void} */
export function box(x, y, width, height, color, radius = 8) {
  const [right, bottom, corner] = [x + width, y + height, Math.min(radius, width / 2, height / 2)];
  if (corner < 0) return;
  context.fillStyle = color;
  context.beginPath();
  context.moveTo(x + corner, y);
  context.arcTo(right, y, right, bottom, corner);
  context.arcTo(right, bottom, x, bottom, corner);
  context.arcTo(x, bottom, x, y, corner);
  context.arcTo(x, y, right, y, corner);
  context.fill();
}

/** @type {(x: number, y: number, radius: number, color: string) => void} */
export function disc(x, y, radius, color) {
  box(x - radius, y - radius, 2 * radius, 2 * radius, color, radius);
}

/** @type {(content: string, x: number, y: number, size: number, color: string, align?: CanvasTextAlign, maxWidth?: number) => void} */
export function text(content, x, y, size, color, align = "center", maxWidth = WIDTH) {
  Object.assign(context, {
    font: `700 ${size}px system-ui, sans-serif`,
    fillStyle: color,
    textAlign: align,
    textBaseline: "middle",
    // The first letter decides, as it does for `dir="auto"`.
    direction: /^\P{L}*[\p{sc=Arabic}\p{sc=Hebrew}]/u.test(content) ? "rtl" : "ltr",
  });
  context.fillText(content, x, y, maxWidth);
}

export class Sparks {
  constructor() {
    /** @type {{ x: number, y: number, dx: number, dy: number, life: number, color: string }[]} */
    this.all = [];
  }

  /** @type {(x: number, y: number, color: string, count?: number) => void} */
  burst(x, y, color, count = 14) {
    for (let made = 0; made < count && this.all.length < 600; made++) {
      const [angle, speed] = [random(0, 2 * Math.PI), random(40, 240)];
      this.all.push({ x, y, dx: speed * Math.cos(angle), dy: speed * Math.sin(angle), life: random(0.4, 0.9), color });
    }
  }

  /** @param {number} seconds */
  step(seconds) {
    for (const spark of this.all)
      Object.assign(spark, {
        x: spark.x + spark.dx * seconds,
        y: spark.y + spark.dy * seconds,
        life: spark.life - seconds,
      });
    this.all = this.all.filter(({ life }) => life > 0);
  }

  draw() {
    for (const { x, y, life, color } of this.all) disc(x, y, 7 * life, color);
  }
}
