// The form by which the operator cues an app's phones.

import { view } from "../common/view.js";
import { redraw, sendCommand } from "./connection.js";
import { commandButton, commandForm, fieldsOf, optionView } from "./controls.js";

/** @import { Cue } from "../client/protocol" */
/** @import { Property, View } from "../common/view.js" */
/** @import { Keys } from "./controls.js" */
/** @import { Hosted } from "./state" */

const VIBRATION_MS = "300";

/** @type {(cue: Cue) => string} */
const describeCue = ({ text, color, pattern, bpm, vibrate_ms }) =>
  [text && `“${text}”`, pattern ? `${pattern.length} colours at ${bpm} bpm` : color, vibrate_ms && "a vibration"]
    .filter(Boolean)
    .join(", ") || "data";

/** @type {(name: string, label: string, properties: Record<string, Property>) => View} */
const cueField = (name, label, properties) =>
  view("input", { name, "aria-label": label, placeholder: label, ...properties });

/** @type {(fields: Keys) => Keys} */
const audienceOf = ({ group }) => (group ? { group } : /** @type {Keys} */ ({}));

export class CueForm {
  /** @param {string} app */
  constructor(app) {
    this.app = app;
    /** Whether several colours are typed. */
    this.isPattern = false;
  }

  /** @param {Hosted} hosted */
  view({ outline: { groups }, host: { cues } }) {
    const { app } = this;
    const oninput = (/** @type {{ currentTarget: HTMLInputElement }} */ { currentTarget }) => {
      this.isPattern = /,[^)]*$/.test(currentTarget.value);
      redraw();
    };
    const options = groups.map(({ name, label }) => optionView(name, label ?? name));
    const form = commandForm(
      (fields) => this.send(fields),
      cueField("text", "Text", { dir: "auto" }),
      cueField("colors", "Colour, or red, blue, …", { oninput }),
      cueField("bpm", "bpm", {
        type: "number",
        min: "1",
        max: "180",
        hidden: !this.isPattern,
        disabled: !this.isPattern,
      }),
      view("label", {}, cueField("vibrate", "Vibrate", { type: "checkbox" }), "Vibrate"),
      groups.length > 1 && view("select", { name: "group", "aria-label": "Who" }, optionView("", "Everybody"), options),
      view("button", {}, "Send cue"),
      commandButton("Clear", "cue", { app }, { moreKeys: (button) => audienceOf(fieldsOf(button.form)) }),
    );
    const standing = [...new Set(Object.values(cues).map(describeCue))].join(" · ") || "No cue";
    const heading = view("span", { class: "live" }, "Phones", view("small", { class: "dim" }, standing));
    return view("div", { class: "row cue", role: "group", "aria-label": `cue ${app}` }, heading, form);
  }

  /** @param {Keys} fields */
  send(fields) {
    const { text, colors, bpm, vibrate } = fields;
    const keys = { app: this.app, ...audienceOf(fields), text, vibrate_ms: vibrate ? VIBRATION_MS : "" };
    sendCommand("cue", this.isPattern ? { ...keys, pattern: colors, bpm } : { ...keys, color: colors });
  }
}
