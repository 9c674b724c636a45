// Edits an app's file on the desk, by forms or as text. Nothing reaches the show before *Save*.

import { saveFile } from "../../common/save-file.js";
import { view } from "../../common/view.js";
import { redraw } from "../connection.js";
import { Disclosure } from "../controls.js";
import { confirmWithGuard } from "../presses.js";
import { Draft } from "./draft.js";
import { editButton, inputField } from "./fields.js";
import { ItemLists } from "./lists.js";

/** @import { Child, View } from "../../common/view.js" */
/** @import { Form } from "./draft.js" */

/** Each weight's label, and its share where a file has no `[qos]`. */
const WEIGHTS = [
  { key: "efficiency", label: "Efficiency: fast nodes", usual: 50 },
  { key: "reliability", label: "Reliability: copies", usual: 20 },
  { key: "availability", label: "Availability: any node", usual: 30 },
];

/** @param {number[]} weights */
function percentages(weights) {
  const sum = weights.reduce((sum, weight) => sum + weight, 0);
  return weights.map((weight) => Math.round((100 * weight) / sum) || 0);
}

/** The start page opens the desk with `?edit`. That holds once, or a reload in mid-show would jump to the editor. */
function takeEditRequest() {
  const address = new URL(location.href);
  if (!address.searchParams.has("edit")) return false;
  address.searchParams.delete("edit");
  history.replaceState(history.state, "", address);
  return true;
}

export class EditPanel {
  /** @param {string} app */
  constructor(app) {
    this.draft = new Draft(app);
    this.disclosure = new Disclosure();
    this.mustScroll = takeEditRequest();
    this.disclosure.isOpen = this.mustScroll;
    this.showsText = false;
    this.lists = new ItemLists(this.draft);
    /** The generation of the draft that the forms were filled from. */
    this.generation = 0;
    /** @type {number[] | undefined} Where the sliders are. */
    this.weights = undefined;
  }

  view() {
    const { draft } = this;
    const summary = draft.base && draft.isChanged() ? "Edit the app (not saved)" : "Edit the app";
    return this.disclosure.view(summary, () => {
      draft.followFile();
      if (!draft.generation) return view("p", { class: "dim" }, draft.failure || "Loading…");
      if (this.generation !== draft.generation) {
        this.generation = draft.generation;
        this.lists = new ItemLists(draft);
        this.weights = undefined;
      }
      // A text that is not TOML can be mended only as text.
      this.showsText ||= !draft.form;
      const body = draft.form && !this.showsText ? this.forms(draft.form) : this.text();
      const afterUpdate = (/** @type {HTMLElement} */ editor) => this.scrollOnce(editor);
      return view("div", { class: "editor", afterUpdate }, this.toolbar(), body);
    });
  }

  /** @private */
  toolbar() {
    const { draft } = this;
    const isChanged = draft.isChanged();
    const toggle = () => {
      this.showsText = !this.showsText;
      redraw();
    };
    const discard = () => isChanged && confirmWithGuard("Discard your changes?") && draft.discard();
    const buttons = view(
      "div",
      { class: "buttons" },
      editButton("Save", () => isChanged && draft.save(), { class: "primary", "aria-disabled": String(!isChanged) }),
      editButton("Discard", discard, { "aria-disabled": String(!isChanged) }),
      editButton(this.showsText ? "Forms" : "Text", toggle, { "data-other-label": "Forms" }),
    );
    const { fault } = draft;
    const problem = fault && (fault.line ? `Line ${fault.line} has an error` : "This cannot be saved");
    const state = problem || (draft.isSaving ? "Saving…" : isChanged ? "Not saved" : "Saved");
    return view(
      "div",
      { class: "toolbar" },
      buttons,
      view("span", { role: "status", class: problem || isChanged ? "short" : "dim" }, state),
      draft.failure && view("p", { class: "fault", role: "alert" }, draft.failure),
      draft.theirs && this.conflict(),
    );
  }

  /** @private */
  conflict() {
    const { draft } = this;
    const overwrite = () => confirmWithGuard("Replace their changes with yours?") && draft.save(draft.theirs);
    const takeTheirs = () => confirmWithGuard("Discard your changes?") && draft.discard();
    return view(
      "div",
      { class: "fault", role: "alert" },
      view("p", {}, "Somebody else has changed the file since you began."),
      view(
        "div",
        { class: "buttons" },
        editButton("Load theirs", takeTheirs),
        editButton("Save mine over it", overwrite),
      ),
    );
  }

  /**
   * @private
   * @param {Form} form
   */
  forms(form) {
    const fault = this.faultView();
    /** @type {(label: string, key: string) => View} */
    const top = (label, key) =>
      inputField(label, form.top.values[key], (text) => this.draft.change({ top: [[key, text || null]] }, key));
    return view(
      "div",
      { key: `forms ${this.generation}` },
      view("div", { class: "top-fields" }, top("Title", "title"), top("Join code", "join_code")),
      this.lists.views(form, fault),
      this.sliders(form),
      !this.lists.faultyEntry(form) && fault,
    );
  }

  /**
   * @private
   * @param {Form} form
   */
  sliders({ qos }) {
    this.weights ??= percentages(WEIGHTS.map(({ key, usual }) => (qos ? Number(qos.values[key] ?? 0) : usual)));
    const { weights } = this;
    const shares = percentages(weights);
    const sliders = WEIGHTS.map(({ label }, index) => {
      const onText = (/** @type {string} */ text) => {
        weights[index] = Number(text);
        this.draft.change({ qos: WEIGHTS.map(({ key }, index) => [key, weights[index]]) }, "qos");
      };
      return inputField(`${label}, ${shares[index]} %`, weights[index], onText, { type: "range", dir: "ltr" });
    });
    return view("div", { class: "weights" }, view("h3", {}, "Which nodes do the work"), sliders);
  }

  /** @private */
  text() {
    const { draft } = this;
    const oninput = (/** @type {{ currentTarget: HTMLTextAreaElement }} */ event) =>
      draft.type(event.currentTarget.value);
    const afterUpdate = (/** @type {HTMLTextAreaElement} */ area) => {
      if (area.value !== draft.text) area.value = draft.text;
    };
    const typing = { wrap: "off", spellcheck: "false", autocapitalize: "off", autocorrect: "off" };
    const download = () => saveFile(`${draft.app}.toml`, new Blob([draft.text]));
    return view(
      "div",
      { key: "text" },
      view("textarea", { class: "source", "aria-label": "The app file", oninput, afterUpdate, ...typing }),
      this.faultView(),
      view("div", { class: "buttons" }, editButton("Download the file", download)),
    );
  }

  /**
   * @private
   * @returns {View | false}
   */
  faultView() {
    const { fault, text } = this.draft;
    if (!fault) return false;
    const { line, message } = fault;
    /** @type {Child} */
    const place = line
      ? editButton(`Line ${line}: ${text.split("\n")[line - 1] ?? ""}`, () => this.selectLine(line))
      : false;
    return view("div", { class: "fault" }, place, view("p", {}, message));
  }

  /**
   * @private
   * @param {number} line
   */
  selectLine(line) {
    this.showsText = true;
    redraw();
    const areas = [...document.querySelectorAll("textarea")];
    const area = areas.find(({ value }) => value === this.draft.text);
    if (!area) return;
    const lines = area.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((length, words) => length + words.length + 1, 0);
    area.focus();
    area.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
    area.scrollTop = (area.scrollHeight * line) / lines.length - area.clientHeight / 2;
  }

  /**
   * @private
   * @param {HTMLElement} editor
   */
  scrollOnce(editor) {
    if (this.mustScroll) editor.scrollIntoView();
    this.mustScroll = false;
  }
}
