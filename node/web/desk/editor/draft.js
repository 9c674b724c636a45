// An app file's text while it is being edited. The host makes each change to the text, and checks the result.

import { timeoutSignal } from "../../client/link.js";
import { askDesk, redraw } from "../connection.js";

/** @typedef {string | number | boolean | (string | number)[] | null} FileValue */
/** @typedef {Record<string, FileValue | undefined>} Values */
/** @typedef {{ line: number, values: Values }} Entry */
/** @typedef {"group" | "action" | "scene"} ListName */
/** @typedef {{ top: Entry, qos: Entry | null } & Record<ListName, Entry[]>} Form */
/** @typedef {{ line: number | null, message: string }} Fault */
/** @typedef {{ text: string, version: string }} Saved */
/** @typedef {Record<string, unknown>} Change One of those in node/src/editing/changes.rs. */
/** @typedef {{ change?: Change, subject?: string, done: () => void }} Step */

const DRAFT_TIMEOUT_MS = 8000;
const DRAFT_RETRY_MS = 1000;
const FILE_CHECK_MS = 2000;
const NO_ANSWER = "The host does not answer. Your changes are kept.";

export class Draft {
  /** @param {string} app */
  constructor(app) {
    this.app = app;
    this.text = "";
    /** @type {Saved | undefined} The file that the draft began from. */
    this.base = undefined;
    /** @type {Saved | undefined} The file as somebody else has changed it since. */
    this.theirs = undefined;
    /** @type {Form | null} The text as forms show it, unless it is not TOML. */
    this.form = null;
    /** @type {Fault | null} */
    this.fault = null;
    /** Why the last request failed, if it did. */
    this.failure = "";
    /** It rises when `form` has changed in another way than by its own fields, which must then be filled anew. */
    this.generation = 0;
    /** @type {Step[]} The first is being sent. */
    this.steps = [];
    /** @type {{ subject?: string, text: string } | undefined} The last change's subject, and the text before the first such. */
    this.run = undefined;
    this.isSaving = false;
    this.checkedAt = -Infinity;
    this.storageKey = `sage-draft ${app}`;
    addEventListener("beforeunload", (event) => this.base && this.isChanged() && event.preventDefault());
  }

  isChanged() {
    return this.text !== this.base?.text || this.steps.some(({ change }) => change);
  }

  /** Fetches the file now and then, and follows it unless the draft has changes. */
  async followFile() {
    if (performance.now() - this.checkedAt < FILE_CHECK_MS || this.isSaving) return;
    this.checkedAt = performance.now();
    const { base } = this;
    const { ok, text, version } = await this.request("app");
    if (base !== this.base || this.isSaving || version === base?.version) return;
    if (!ok && !base) this.failure = text;
    else if (ok && !base) this.resume({ text, version });
    else if (ok && this.isChanged()) this.theirs = { text, version };
    else if (ok) this.adopt({ text, version });
    redraw();
  }

  /**
   * Resolves when the text has the change. It takes the place of the last one, if that had the same `subject`. So a key
   * that is cleared and typed anew keeps its place and its comment.
   * @type {(change: Change | undefined, subject?: string) => Promise<void>}
   */
  change(change, subject) {
    // A form that has yet to be filled from a new text may mean another item.
    if (change && this.steps.some((step) => step.subject === "text")) return Promise.resolve();
    if (subject && this.steps.length > 1 && this.steps[this.steps.length - 1].subject === subject)
      this.steps.pop()?.done();
    return new Promise((done) => {
      this.steps.push({ change, subject, done });
      if (this.steps.length === 1) this.sendSteps();
      redraw();
    });
  }

  /** @param {string} text */
  type(text) {
    this.text = text;
    this.change(undefined, "text");
  }

  discard() {
    const file = this.theirs ?? this.base;
    if (file) this.change(undefined).then(() => this.adopt(file));
  }

  /** @param {Saved | undefined} over The version of the file that may be replaced. */
  async save(over = this.base) {
    if (this.isSaving || !over) return;
    this.isSaving = true;
    await this.change(undefined);
    const body = this.text;
    const answer = await this.request("app", { method: "PUT", body, headers: { "If-Match": over.version } });
    if (answer.ok) {
      this.base = { text: body, version: answer.version };
      this.theirs = undefined;
      this.store();
    }
    // A conflict is shown once the other version has come.
    this.failure = answer.ok || answer.status === 412 || this.fault ? "" : answer.text;
    this.checkedAt = -Infinity;
    this.isSaving = false;
    redraw();
  }

  /**
   * @private
   * @param {Saved} file
   */
  adopt(file, text = file.text) {
    this.base = file;
    this.theirs = undefined;
    this.type(text);
  }

  /**
   * Goes on with the draft that this tab had before a reload, if any.
   * @private
   * @param {Saved} file
   */
  resume(file) {
    let stored;
    try {
      stored = JSON.parse(sessionStorage.getItem(this.storageKey) ?? "null");
    } catch {
      // Storage is blocked.
    }
    this.adopt(stored?.base ?? file, stored?.text);
  }

  /** @private */
  store() {
    const { base, text } = this;
    try {
      if (text === base?.text) sessionStorage.removeItem(this.storageKey);
      else sessionStorage.setItem(this.storageKey, JSON.stringify({ base, text }));
    } catch {
      // Storage is blocked or full, so the draft lasts until a reload.
    }
  }

  /** @private */
  async sendSteps() {
    while (this.steps.length) {
      const { change, subject } = this.steps[0];
      const sent = this.text;
      if (!change || !subject || subject !== this.run?.subject) this.run = { subject, text: sent };
      const body = JSON.stringify({ text: this.run.text, change });
      const answer = await this.request("draft", { method: "POST", body });
      this.failure = answer.ok ? "" : answer.text;
      if (!answer.status) {
        redraw();
        await new Promise((retry) => setTimeout(retry, DRAFT_RETRY_MS));
        continue;
      }
      if (answer.ok) {
        const { text, form, fault } = JSON.parse(answer.text);
        Object.assign(this, { form, fault, text: this.text === sent ? text : this.text });
      }
      if (!answer.ok || subject === "text") this.generation += 1;
      this.store();
      this.steps.shift()?.done();
      redraw();
    }
  }

  /**
   * The status is 0 if there was no answer.
   * @private
   * @param {string} path
   * @param {RequestInit} [request]
   */
  async request(path, request) {
    try {
      const answer = await askDesk(path, { app: this.app }, { ...request, signal: timeoutSignal(DRAFT_TIMEOUT_MS) });
      const { ok, status, headers } = answer;
      return { ok, status, text: await answer.text(), version: headers.get("ETag") ?? "" };
    } catch {
      return { ok: false, status: 0, text: NO_ANSWER, version: "" };
    }
  }
}
