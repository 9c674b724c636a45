// The fields of one group, action or scene.

import { view } from "../../common/view.js";
import { editButton, inputField, keywordField, linesField, numberField } from "./fields.js";

/** @import { Child } from "../../common/view.js" */
/** @import { Draft, FileValue, ListName, Values } from "./draft.js" */
/** @typedef {{ id: number, text: string, isMarked: boolean, label?: string | number, color?: string | number }} Choice */

const NEW_CHOICE_COLOR = "#aab3c8";

/** @param {FileValue | undefined} value */
const listOf = (value) => /** @type {(string | number)[]} */ ([value ?? []].flat());

export class ItemForm {
  /**
   * @param {Draft} draft
   * @param {ListName} list
   * @param {number} index
   * @param {Values} values
   */
  constructor(draft, list, index, values) {
    this.draft = draft;
    this.list = list;
    this.index = index;
    this.values = { ...values };
    /** @type {Values} The keys that have been set since the form was opened. */
    this.changed = {};
    /** The key that names a marked choice. */
    this.markKey = list === "scene" ? "correct" : "rest";
    const marked = listOf(values[this.markKey]).map((text) => String(text).normalize());
    /** @type {Choice[]} A mark stays with its choice, however that is reworded. */
    this.choices = listOf(values.choices).map((text, id) => ({
      id,
      text: String(text),
      isMarked: marked.includes(String(text).normalize()),
      label: listOf(values.labels)[id],
      color: listOf(values.colors)[id],
    }));
    this.nextId = this.choices.length;
    /** @type {(string | number)[]} The ends of the numbers that are right. */
    this.rightEnds = listOf(values.correct);
  }

  /** @returns {Child[]} */
  fields() {
    if (this.list === "group")
      return [this.text("Name", "name"), this.text("Shown as", "label"), this.text("Colour", "color")];
    return this.list === "action" ? this.actionFields() : this.sceneFields();
  }

  /**
   * @private
   * @returns {Child[]}
   */
  actionFields() {
    const { kind, aggregate, range, choices, rest } = this.values;
    const aggregates = range ? ["mean", "median", "sum", "min", "max"] : ["vote", "count", "quorum"];
    return [
      this.text("Name", "name"),
      this.text("Shown as", "label"),
      choices ? this.choiceList("At rest") : false,
      range ? this.rangeFields() : false,
      range && !Array.isArray(rest) ? numberField("At rest", rest, (rest) => this.set({ rest })) : false,
      keywordField("Kind", kind, ["continuous", "discrete", "ballot"], (kind) => this.set({ kind })),
      keywordField("Result", aggregate, aggregates, (aggregate) => this.set({ aggregate })),
    ];
  }

  /**
   * @private
   * @returns {Child[]}
   */
  sceneFields() {
    const { question, label, choices, range, seconds, pick } = this.values;
    if (question === undefined) return [linesField("Text", label, (text) => this.set({ label: text || null }))];
    return [
      linesField("Question", question, (question) => this.set({ question })),
      choices ? this.choiceList("Correct") : false,
      choices ? numberField("Choices that one may pick", pick, (pick) => this.setChoices({ pick })) : false,
      range ? this.rangeFields() : false,
      range ? numberField("Correct answer", this.rightEnds[0], (number) => this.setRight(0, number)) : false,
      range ? numberField("Or anything up to", this.rightEnds[1], (number) => this.setRight(1, number)) : false,
      numberField("Seconds to answer", seconds, (seconds) => this.set({ seconds })),
    ];
  }

  /**
   * @private
   * @param {string} label
   * @param {string} key
   */
  text(label, key) {
    // A label may have several lines, which a one-line field would join.
    const field = String(this.values[key]).includes("\n") ? linesField : inputField;
    return field(label, this.values[key], (text) => this.set({ [key]: text || null }));
  }

  /** @private */
  rangeFields() {
    const ends = listOf(this.values.range);
    const withEnd = (/** @type {number} */ end, /** @type {number | null} */ number) =>
      listOf(this.values.range).map((old, index) => (index === end ? (number ?? "") : old));
    return ["Lowest", "Highest"].map((label, end) =>
      numberField(label, ends[end], (number) => this.set({ range: withEnd(end, number) })),
    );
  }

  /**
   * @private
   * @param {string} markLabel
   */
  choiceList(markLabel) {
    const rows = this.choices.map((choice, index) => {
      const name = `Choice ${index + 1}`;
      const oninput = (/** @type {{ currentTarget: HTMLInputElement }} */ { currentTarget }) => {
        choice.text = currentTarget.value;
        this.setChoices();
      };
      const mark = {
        "aria-pressed": String(choice.isMarked),
        "aria-label": `${name}: ${markLabel}`,
        "data-repeats": true,
      };
      return view(
        "li",
        { key: String(choice.id) },
        view("input", { value: choice.text, dir: "auto", "aria-label": name, placeholder: name, oninput }),
        editButton(markLabel, () => this.toggleMark(choice), mark),
        editButton("✕", () => this.replaceChoices(index, 1), { "aria-label": `Remove ${name.toLowerCase()}` }),
      );
    });
    const add = () => this.replaceChoices(this.choices.length, 0, { id: this.nextId++, text: "", isMarked: false });
    return view("ul", { class: "choices" }, rows, view("li", {}, editButton("Add a choice", add)));
  }

  /**
   * @private
   * @param {Choice} marked
   */
  toggleMark(marked) {
    const isMarked = !marked.isMarked;
    if (this.markKey === "rest") this.choices.forEach((choice) => (choice.isMarked = false));
    marked.isMarked = isMarked;
    this.setChoices();
  }

  /**
   * @private
   * @param {number} index
   * @param {number} count
   * @param {Choice[]} added
   */
  replaceChoices(index, count, ...added) {
    this.choices.splice(index, count, ...added);
    this.setChoices();
  }

  /**
   * Sets the choices with all that must agree with them, and any `other` keys.
   * @private
   * @param {Values} other
   */
  setChoices(other = {}) {
    const { choices } = this;
    const { labels, colors, pick } = { ...this.values, ...other };
    const marked = choices.filter(({ isMarked }) => isMarked).map(({ text }) => text);
    const isList = marked.length > 1 || (Boolean(pick) && marked.length > 0);
    this.set({
      choices: choices.map(({ text }) => text),
      ...(labels && { labels: choices.map(({ label, text }) => label ?? text) }),
      ...(colors && { colors: choices.map(({ color }) => color ?? NEW_CHOICE_COLOR) }),
      [this.markKey]: isList ? marked : (marked[0] ?? null),
      ...other,
    });
  }

  /**
   * @private
   * @param {number} end
   * @param {number | null} number
   */
  setRight(end, number) {
    this.rightEnds[end] = number ?? "";
    const ends = this.rightEnds.filter((given) => given !== "");
    this.set({ correct: ends.length > 1 ? ends : (ends[0] ?? null) });
  }

  /**
   * @private
   * @param {Values} values
   */
  set(values) {
    Object.assign(this.values, values);
    Object.assign(this.changed, values);
    const { list, index } = this;
    this.draft.change({ set: [list, index, Object.entries(this.changed)] }, `${list} ${index}`);
  }
}
