// The editor's lists of scenes, actions and groups, of which one item is open at a time.

import { view } from "../../common/view.js";
import { redraw } from "../connection.js";
import { userView } from "../controls.js";
import { editButton } from "./fields.js";
import { ItemForm } from "./item-form.js";

/** @import { View } from "../../common/view.js" */
/** @import { Change, Draft, Form, ListName, Values } from "./draft.js" */

/** @type {Record<ListName, { heading: string, additions: Record<string, Values> }>} */
const LISTS = {
  scene: {
    heading: "Scenes",
    additions: {
      "Add a question": { question: "", choices: ["", ""] },
      "Add a number question": { question: "", range: [0, 100] },
      "Add a title": { label: "" },
      "Add a leaderboard": { leaderboard: true },
    },
  },
  action: {
    heading: "Actions",
    additions: {
      "Add a poll": { name: "", kind: "ballot", choices: ["", ""] },
      "Add a steering pad": { name: "", choices: ["left", "middle", "right"], rest: "middle" },
      "Add a slider": { name: "", range: [0, 100] },
      "Add a button": { name: "" },
    },
  },
  group: { heading: "Groups", additions: { "Add a group": { name: "" } } },
};
const LIST_NAMES = /** @type {ListName[]} */ (Object.keys(LISTS));

/** @param {Values} values */
const titleOf = ({ question, label, name, leaderboard }) =>
  String(question || label || name || (leaderboard ? "Leaderboard" : "(empty)"));

export class ItemLists {
  /** @param {Draft} draft */
  constructor(draft) {
    this.draft = draft;
    /** @type {ItemForm | undefined} */
    this.open = undefined;
    /** Whether the lists on the page are about to change, so that no index is to be trusted. */
    this.isBusy = false;
    /** @type {ListName[] | undefined} The lists that the app used at first come first. */
    this.order = undefined;
  }

  /** @type {(form: Form, fault: View | false) => View[]} */
  views(form, fault) {
    const faulty = this.faultyEntry(form);
    this.order ??= [...LIST_NAMES].sort((a, b) => Number(!form[a].length) - Number(!form[b].length));
    return this.order.map((list) => {
      const { heading, additions } = LISTS[list];
      const items = form[list].map((entry, index) => this.item(form, list, index, entry === faulty && fault));
      const buttons = Object.entries(additions).map(([label, values]) =>
        editButton(label, () => this.add(form, list, values)),
      );
      return view(
        "div",
        { key: list, role: "group", "aria-label": heading },
        view("h3", {}, heading),
        view("ol", { class: "entries" }, items),
        view("div", { class: "buttons" }, buttons),
      );
    });
  }

  /**
   * The item that has the line of the draft's fault, unless another table lies between.
   * @param {Form} form
   */
  faultyEntry(form) {
    const { fault, text } = this.draft;
    const line = fault?.line ?? 0;
    const entries = LIST_NAMES.flatMap((list) => form[list]).filter((entry) => entry.line <= line);
    const [entry] = entries.sort((a, b) => b.line - a.line);
    const between = entry && text.split("\n").slice(entry.line, line);
    return between?.some((words) => words.startsWith("[")) ? undefined : entry;
  }

  /**
   * @private
   * @type {(form: Form, list: ListName, index: number, fault: View | false) => View}
   */
  item(form, list, index, fault) {
    const entries = form[list];
    const title = titleOf(entries[index].values);
    const open = this.open?.list === list && this.open.index === index && this.open;
    /** @type {(sign: string, way: string, other: number) => View} */
    const move = (sign, way, other) => {
      const swap = () => other in entries && this.restructure({ swap: [list, Math.min(index, other)] });
      return editButton(sign, swap, {
        "aria-label": `Move ${way}: ${title}`,
        "aria-disabled": String(!(other in entries)),
      });
    };
    const toggle = () => this.restructure(undefined, open ? undefined : { list, index });
    const remove = () => this.restructure({ remove: [list, index] });
    return view(
      "li",
      { class: fault && "faulty" },
      view(
        "div",
        { class: "entry" },
        editButton(userView(title), toggle, { "aria-expanded": String(Boolean(open)) }),
        move("↑", "up", index - 1),
        move("↓", "down", index + 1),
      ),
      open && view("div", { class: "fields" }, ...open.fields(), editButton(`Remove this ${list}`, remove)),
      fault,
    );
  }

  /**
   * A new scene goes before a leaderboard that ends the show.
   * @private
   * @type {(form: Form, list: ListName, values: Values) => void}
   */
  add(form, list, values) {
    const index = form[list].length - Number(Boolean(form[list][form[list].length - 1]?.values.leaderboard));
    this.restructure({ add: [list, index, Object.entries(values)] }, { list, index });
  }

  /**
   * Closes the open item, makes a change if there is one, and then opens the `wanted` item.
   * @private
   * @param {Change | undefined} change
   * @param {{ list: ListName, index: number }} [wanted]
   */
  async restructure(change, wanted) {
    if (this.isBusy) return;
    this.isBusy = true;
    this.open = undefined;
    await this.draft.change(change);
    const entry = wanted && this.draft.form?.[wanted.list][wanted.index];
    if (entry) this.open = new ItemForm(this.draft, wanted.list, wanted.index, entry.values);
    this.isBusy = false;
    redraw();
    if (entry) document.querySelector(".editor .fields")?.parentElement?.scrollIntoView({ block: "nearest" });
  }
}
