// Sends the keyboard, a gamepad and tilt to the controls that suit them.

/** @import { Action } from "../client/protocol" */
/** @import { Control, Lean } from "./choices.js" */
/** @typedef {{ action: Action, control: Control }} Mounted */

const ARROWS = new Map([
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
  ["ArrowUp", [0, 1]],
  ["ArrowDown", [0, -1]],
  ["KeyA", [-1, 0]],
  ["KeyD", [1, 0]],
  ["KeyW", [0, 1]],
  ["KeyS", [0, -1]],
]);
const STICK_DEAD_ZONE = 0.15;

export class Steering {
  constructor() {
    /** @type {Mounted[]} */
    this.mounted = [];
    /** @type {Set<string>} */
    this.arrows = new Set();
    this.gamepad = { lean: "", buttons: /** @type {boolean[]} */ ([]), polling: false };
    addEventListener("keydown", (event) => this.key(event, true));
    addEventListener("keyup", (event) => this.key(event, false));
    // The key may be let go in another window.
    addEventListener("blur", () => {
      if (this.arrows.size) this.steerable()[0]?.control.steer?.(null);
      this.arrows.clear();
      for (let index = 0; index < 9; index++) this.choiceControl()?.choose?.(index, false);
    });
    addEventListener("gamepadconnected", () => this.gamepad.polling || this.pollGamepad());
  }

  /** The controls that tilt steers: those that the app names, or else its first pad and its first range. */
  tilted() {
    const all = this.steerable().filter(({ action }) => action.tilt !== "none");
    const named = all.filter(({ action }) => action.tilt);
    const firsts = [all.find(({ action }) => action.choices), all.find(({ action }) => action.range)];
    return named.length ? named : all.filter((mounted) => firsts.includes(mounted));
  }

  /** @param {Lean | null} lean */
  tilt(lean) {
    for (const { action, control } of this.tilted())
      control.steer?.(lean && action.tilt === "y" ? { x: lean.y, y: lean.y } : lean);
  }

  /** The controls that can be steered. Sliders come last: one that has the focus takes arrow keys by itself. */
  steerable() {
    const all = this.mounted.filter(({ action, control }) => action.kind === "continuous" && control.steer);
    return all.sort((a, b) => Number(Boolean(a.control.nudge)) - Number(Boolean(b.control.nudge)));
  }

  /** A function for each press that the app has, in order, for keys and gamepad buttons to call. */
  pressHandlers() {
    const pressed = this.mounted.filter(({ action }) => action.kind === "discrete");
    return pressed.flatMap(({ action, control }) =>
      (action.choices ?? [""]).map((_, index) => () => control.choose?.(index, true)),
    );
  }

  /** The control that digits, and spare buttons of a gamepad, choose in. */
  choiceControl() {
    const listed = this.mounted.filter(({ action }) => action.choices);
    return (listed.find(({ control }) => control.style !== "pad") ?? listed[0])?.control;
  }

  /**
   * @param {KeyboardEvent} event
   * @param {boolean} down
   */
  key(event, down) {
    const { code, target } = event;
    if (down && (event.ctrlKey || event.metaKey || event.altKey)) return;
    const typing = target instanceof HTMLInputElement && (target.type !== "range" || code.startsWith("Arrow"));
    if (typing && !this.arrows.has(code)) return;
    const steered = this.steerable()[0]?.control;
    const digit = /^(?:Digit|Numpad)([1-9])$/.exec(code);
    if (ARROWS.has(code) && steered) {
      this.arrows[down ? "add" : "delete"](code);
      const [x, y] = [0, 1].map((axis) =>
        Math.sign([...this.arrows].reduce((sum, held) => sum + (ARROWS.get(held)?.[axis] ?? 0), 0)),
      );
      (steered.nudge ?? steered.steer)?.(this.arrows.size ? { x, y } : null);
    } else if (digit) {
      if (!event.repeat) this.choiceControl()?.choose?.(Number(digit[1]) - 1, down);
    } else if (code === "Space" && this.pressHandlers().length) {
      if (down && !event.repeat) this.pressHandlers()[0]();
    } else {
      return;
    }
    event.preventDefault();
  }

  // Gamepads have no events for their sticks and buttons. The numbers are those of the standard mapping.
  pollGamepad() {
    const gamepad = [...navigator.getGamepads()].find(Boolean);
    const buttons = gamepad?.buttons.map(({ pressed }) => pressed) ?? [];
    const [stickX = 0, stickY = 0] = gamepad?.axes ?? [];
    const x = buttons[14] ? -1 : buttons[15] ? 1 : stickX;
    const y = buttons[13] ? -1 : buttons[12] ? 1 : -stickY;
    const lean = Math.hypot(x, y) > STICK_DEAD_ZONE ? { x, y } : null;
    const moved = lean ? `${x} ${y}` : "";
    if (moved !== this.gamepad.lean) this.steerable()[0]?.control.steer?.(lean);
    const pressHandlers = this.pressHandlers();
    buttons.slice(0, 4).forEach((down, index) => {
      if (down === Boolean(this.gamepad.buttons[index])) return;
      if (!pressHandlers.length) this.choiceControl()?.choose?.(index, down);
      else if (down) pressHandlers[index % pressHandlers.length]();
    });
    this.gamepad = { lean: moved, buttons, polling: Boolean(gamepad) };
    if (gamepad) requestAnimationFrame(() => this.pollGamepad());
  }
}
