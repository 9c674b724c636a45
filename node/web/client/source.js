// One participant: joins an app, sends its input, and reports to the page.

import { appOfPage, codeOfPage, isFreeController } from "./address.js";
import { Admission } from "./admission.js";
import { Ballots } from "./ballots.js";
import { CuePlayer } from "./cues.js";
import { IdKeepers } from "./id-keepers.js";
import { Inputs } from "./inputs.js";
import { followOffer } from "./offers.js";
import { Parents } from "./parents.js";
import { Reporter } from "./reporter.js";
import { sendDue } from "./sending.js";
import { ShowChoice } from "./show.js";
import { SourceStorage } from "./storage.js";
import { bestTerms, controllerAddress, inputTerms, pageTerms } from "./terms.js";

/** @import { Ballot } from "./ballots.js" */
/** @import { StoredApp } from "./storage.js" */
/** @import { Parent } from "./parents.js" */
/** @import { Cue, GroupFrame, Joined, Refusal, Reply, Show, Standing, Value } from "./protocol" */

/**
 * `connecting`: no node answers. `waiting`: one does, but no app is running or none is chosen.
 * `refused`: see the last error. `reconnecting`: it had joined, and has lost the way to the host.
 * @typedef {"connecting" | "waiting" | "refused" | "connected" | "reconnecting"} State
 */

/**
 * @typedef {object} Options
 * @property {string} [app] By default, the one that the page's address names, or else whichever the show is on.
 * @property {string} [show] The id of the app's show. By default, the page's `?show=`, or else the show of its node.
 * @property {string} [group] By default, the group from last time, or the smallest.
 * @property {string} [code] The join code, or a ticket. By default, the page's `?code=`.
 * @property {string} [id] By default, an id that the browser keeps.
 * @property {string} [server] An origin such as "http://192.168.1.20:8400"; by default the page's.
 * @property {boolean} [sharedId] Whether the browser may visit the host and the standby, to have one id and ticket at all.
 * @property {(terms: Joined) => void} [onJoined] Called on joining, and when the terms change.
 * @property {(state: State, apps: string[]) => void} [onState]
 * @property {(result: GroupFrame) => void} [onResult] How the group is doing.
 * @property {(ballot: Ballot) => void} [onBallot] Called when a ballot is cast, and with each that the host holds.
 * @property {(standing: Standing) => void} [onStanding] The score, rank and nickname in a quiz.
 * @property {(cue: Cue, ageMs: number) => void} [onCue] Called once with each cue, and with `{}` when it is cleared.
 * @property {(color: string | undefined) => void} [onColor] The colour that the cue wants now, within the flash limit.
 * @property {(error: Refusal) => void} [onError]
 */

const POLL_MS = 100;
const PROMOTION_RETRY_MS = 3000;

export class Source {
  /** @param {Options} [options] */
  constructor(options = {}) {
    /** @type {Options} */
    this.options = { ...options, app: options.app ?? appOfPage() };
    this.storage = new SourceStorage(options.id);
    this.admission = new Admission(this);
    const code = options.code ?? codeOfPage(this.storage.persistent);
    if (code) this.admission.codes.give(code);
    this.reporter = new Reporter(this);
    this.show = new ShowChoice(options.show);
    /** @type {Show[]} The shows to choose from, while it is ambiguous which is meant. */
    this.shows = [];
    this.inputs = new Inputs(0);
    this.ballots = new Ballots();
    this.cues = new CuePlayer(options);
    this.followsDesk = options.app === undefined && isFreeController();
    this.parents = new Parents(
      options.server ?? location.origin,
      (parent, reply) => this.onReply(parent, reply),
      (parent, placing) => {
        // A new link may lead to a host that has changed its mind.
        if (parent.state === "dialling" && !this.storedApp?.code) this.admission.refusedUntil = 0;
        parent.lookedAt = performance.now();
        const look = this.storedApp?.app ?? this.options.app ?? true;
        // Only the page's own node can say which show has taken the place of the page's.
        const silent_ms = parent.route.home ? this.show.silence() : undefined;
        this.parents.send(parent, { look, show: this.show.id, silent_ms, placing });
      },
      () => this.update(),
    );
    /** @type {StoredApp | undefined} */
    this.storedApp = undefined;
    /** @type {Joined | undefined} */
    this.terms = undefined;
    /** @type {Parent | undefined} The parent that presses and ballots go to. */
    this.primary = undefined;
    /** @type {string[]} */
    this.apps = [];
    /** @type {string[]} The apps whose host is not answering. */
    this.lostApps = [];
    /** @type {Joined | undefined} The message that the terms were last compared with. */
    this.comparedTerms = undefined;
    this.idKeepers = new IdKeepers(this.storage);
    this.timer = 0;
    this.left = false;
    document.addEventListener("visibilitychange", () => {
      this.admission.isTicketInDoubt ||= document.hidden;
      this.admission.followTicket();
    });
    // Some phones freeze a page without hiding it first.
    addEventListener("pagehide", () => this.suspend());
    for (const event of ["pageshow", "focus", "storage"]) addEventListener(event, () => this.admission.followTicket());
    queueMicrotask(() => this.update());
  }

  /**
   * Holds a continuous value, or casts a ballot. `null` withdraws it.
   * @param {string} action
   * @param {Value} value
   */
  set(action, value) {
    if ((this.inputs.action(action)?.kind ?? "discrete") !== "discrete") this.act(action, value);
  }

  /**
   * Withdraws a continuous value. Unlike `set`, it never touches a ballot, which an edit may have made of the action.
   * @param {string} action
   */
  release(action) {
    if (this.inputs.gate(action)) this.act(action, null);
  }

  /**
   * @param {string} action
   * @param {string} [choice]
   */
  press(action, choice) {
    if (this.terms) this.act(action, choice);
  }

  /**
   * Chooses what the leaderboard calls this source.
   * @param {string} nickname
   */
  setNickname(nickname) {
    this.inputs.setNickname(nickname);
    this.update();
  }

  /**
   * Moves to another show, app or group, or tries a code.
   * @param {{ show?: string, app?: string, group?: string, code?: string }} change
   */
  join({ show, app, group, code }) {
    // An app that this show lacks may be another's.
    const isElsewhere = app !== undefined && app !== this.storedApp?.app && !this.apps.includes(app);
    if (show !== undefined || (isElsewhere && !this.show.isFixed)) this.enterShow(show);
    this.show.isFixed ||= show !== undefined;
    // A chosen app is not a pinned one: when it ends, the source follows the show.
    this.options.app &&= app ?? this.options.app;
    this.options.group = group ?? this.options.group;
    if (code !== undefined) {
      this.admission.codes.give(code);
      // Another ticket is another person, and what the last one did is not theirs.
      if (code !== this.storedApp?.code) this.leaveApp();
    }
    const wanted = app ?? this.storedApp?.app;
    if (wanted !== undefined) this.enterApp(wanted);
    this.admission.joinAgain();
  }

  /** Leaves the app at once and for good. Ballots stay. */
  leave() {
    this.leaveApp();
    this.left = true;
    this.update();
  }

  /**
   * This page on another origin, as the same person.
   * @param {string} origin
   */
  linkTo(origin) {
    return origin + location.pathname + location.search + this.storage.fragment();
  }

  /**
   * @private
   * @param {string} action
   * @param {Value | undefined} value
   */
  act(action, value) {
    const refusal = this.inputs.act(action, value);
    if (refusal) this.options.onError?.({ ...refusal, action, value });
    // The page may have marked a choice that is refused, or that was its vote already.
    if (this.inputs.action(action)?.kind === "ballot") this.ballots.reported.set(action, "tapped");
    this.update();
  }

  /**
   * @private
   * @param {Parent} parent
   * @param {Reply} reply
   */
  onReply(parent, { offer, joined, result, acked, confirmed, ballots, standing, cue, error }) {
    if (offer) followOffer(this, parent, offer);
    if (joined && joined.app === this.storedApp?.app && joined.show === this.show.id)
      this.onJoined(parent, joined, this.storedApp);
    if (result) this.idKeepers.population = result.population;
    if (result && parent.state !== "joining") this.options.onResult?.(result);
    for (const seq of acked ?? []) this.inputs.finish(seq);
    if (this.parents.joined().includes(parent)) {
      if (ballots) parent.held = new Map(Object.entries(ballots));
      if (standing) this.options.onStanding?.(standing);
      if (cue) parent.cue = cue;
      if (confirmed) this.onConfirmed(parent, confirmed);
      if (error?.seq !== undefined) this.onRefused(error, error.seq);
    }
    if (error && error.seq === undefined) this.admission.onError(parent, error);
    this.update();
  }

  /**
   * @private
   * @param {Parent} parent
   * @param {NonNullable<Reply["confirmed"]>} confirmed
   */
  onConfirmed(parent, { action, value, seq }) {
    parent.held?.set(action, value);
    if (this.inputs.unanswered.delete(seq)) this.ballots.held.set(action, value);
  }

  /**
   * A numbered message was refused. A press or a ballot is sent again only if the node had no room for it.
   * @private
   * @param {Refusal} error
   * @param {number} seq
   */
  onRefused(error, seq) {
    const pending = this.inputs.unanswered.get(seq);
    const named = this.inputs.naming?.seq === seq ? { nickname: this.inputs.naming.nickname } : {};
    if (error.code !== "busy" && error.code !== "too_fast") this.inputs.finish(seq);
    this.options.onError?.({ ...error, action: pending?.action, value: pending?.value, ...named });
  }

  /**
   * Makes `id` the show to join. Input that was meant for another show is dropped.
   * @param {string | undefined} id
   */
  enterShow(id) {
    if (this.show.id !== undefined && id !== this.show.id) this.leaveApp();
    this.show.follow(id);
  }

  /**
   * Makes `app` the app to join. Input that was meant for another app is dropped.
   * @param {string} app
   */
  enterApp(app) {
    if (app !== this.storedApp?.app) {
      this.leaveApp();
      this.storedApp = this.storage.storedApp(app);
      this.admission.codes.chooseFor(this.storedApp);
    }
    this.storedApp.group = this.options.group ?? this.storedApp.group;
    this.storedApp.code = this.admission.codes.given ?? this.storedApp.code;
    this.storage.save();
  }

  /** Drops all input, and leaves the app on every link. */
  leaveApp() {
    const links = this.parents.all.filter(({ state }) => state !== "dialling" && state !== "open");
    this.inputs = new Inputs(this.inputs.seq + (links.length ? 1 : 0));
    for (const parent of links) {
      this.parents.send(parent, { leave: true, seq: this.inputs.seq });
      parent.state = "open";
      parent.waiting = parent.held = parent.cue = undefined;
    }
    this.cues.show({});
    this.ballots = new Ballots();
    this.terms = this.primary = undefined;
    this.parents.wanted = 1;
    this.admission.refusedUntil = 0;
  }

  /**
   * @private
   * @param {Parent} parent
   * @param {Joined} terms
   * @param {StoredApp} storedApp
   */
  onJoined(parent, terms, storedApp) {
    if (parent.state === "open" || this.admission.followOpenness(parent, terms.open)) return;
    if (parent.state === "joining") this.inputs.repeatValues();
    if (terms.remaining_ms !== undefined) terms.closesAt = performance.now() + terms.remaining_ms;
    if (terms.controller) terms.controller = controllerAddress(parent, terms.controller);
    if (terms.live && !terms.cued && !parent.spare) parent.cue = {};
    if (this.followsDesk && !parent.spare) this.followDesk(terms);
    this.parents.onJoined(parent, terms);
    // The show has moved on, and the offer says where to.
    if ((terms.featured ?? terms.app) !== terms.app && !this.options.app) this.parents.look(parent);
    this.followTerms(storedApp);
  }

  /**
   * Leaves an app's own controller once the desk shows another app, or an edit has taken the page away.
   * @private
   * @param {Joined} terms
   */
  followDesk({ app, featured = app, controller, live, epoch }) {
    // A device that has taken over may lack the page.
    if (!live || (featured === app && (controller || !this.terms?.controller || epoch !== this.terms.epoch))) return;
    this.followsDesk = false;
    this.leavePage(`/${location.search}`);
  }

  /**
   * Loads another page in place of this one.
   * @param {string} address
   */
  leavePage(address) {
    this.idKeepers.onLeaving();
    location.replace(address);
  }

  /**
   * @private
   * @param {StoredApp} storedApp
   */
  followTerms(storedApp) {
    const [terms, old] = [bestTerms(this.parents), this.terms];
    if (terms) this.parents.followPace(terms);
    if (!terms || (terms === this.comparedTerms && old)) return;
    // A parent that has lost the host may be behind.
    if (old && terms.epoch < old.epoch && !terms.live) return;
    this.comparedTerms = terms;
    if (pageTerms(old) === pageTerms(terms)) return;

    this.terms = terms;
    if (old?.group !== terms.group) this.parents.all.forEach((parent) => (parent.waiting = undefined));
    if (old?.epoch !== terms.epoch) {
      // A restarted host may have counted the sent presses in its last run.
      this.inputs.discard(({ ballot }, sent) => sent && !ballot);
      this.inputs.repeatUnanswered();
    }
    const isNewStage = old?.epoch === terms.epoch && old.group === terms.group;
    const refusals = inputTerms(old) === inputTerms(terms) ? [] : this.inputs.adopt(terms, isNewStage);
    this.parents.controller.followTerms(terms);
    storedApp.group = terms.group;
    // The options choose only the first group and code. After that, the player's own choices stand.
    this.options.group = this.admission.codes.given = undefined;
    this.storage.save();
    this.options.onJoined?.(terms);
    refusals.forEach((refusal) => this.options.onError?.(refusal));
    this.reporter.reportBallots(true);
  }

  /** Sends what is due, and sets the timer for what will be. */
  update() {
    clearTimeout(this.timer);
    if (document.hidden || this.left) {
      this.suspend();
      return;
    }
    const { parents } = this;
    const now = performance.now();
    parents.controller.noteLag(now);
    parents.maintain();
    if (this.storedApp) this.followTerms(this.storedApp);
    const joined = parents.joined();
    const keepsPrimary = joined.some((parent) => parent === this.primary && parents.isWorking(parent));
    if (!keepsPrimary && joined[0] !== this.primary) {
      this.primary = joined[0];
      this.inputs.repeatUnanswered();
      if (this.primary?.spare) this.admission.sendJoin(this.primary);
    }
    // After a stall a node may refuse the join that makes a spare link the primary, as too fast.
    if (this.primary?.terms?.spare && now - (this.primary.joinSentAt ?? 0) >= PROMOTION_RETRY_MS)
      this.admission.sendJoin(this.primary);
    if (this.primary) parents.measure(this.primary);
    sendDue(this, now);
    this.reporter.reportBallots(false);
    this.reporter.reportCue();
    if (this.options.sharedId && !parents.congested && !this.inputs.pending().length)
      this.idKeepers.visit(this.primary?.terms?.id_keepers ?? [], now);
    const keepAliveAt = (/** @type {Parent} */ parent) =>
      parents.keepAliveAt(parent, this.terms?.presence_ms ?? Infinity);
    for (const parent of joined) if (now >= keepAliveAt(parent)) parents.send(parent, {});
    this.reporter.reportState(now);
    const deadline = Math.min(
      now + POLL_MS,
      this.primary ? this.inputs.deadline() : Infinity,
      ...joined.map(keepAliveAt),
      parents.nextSilence(now),
      parents.controller.lagProbeAt(now),
    );
    clearTimeout(this.timer);
    parents.controller.wakeAt = Math.max(now, deadline);
    this.timer = setTimeout(() => this.update(), Math.ceil(deadline - now));
  }

  /**
   * A hidden page's timers slow down and stop, so it withdraws its input and falls silent.
   * @private
   */
  suspend() {
    this.parents.controller.wakeAt = Infinity;
    this.inputs.release();
    sendDue(this, performance.now());
    this.parents.all.forEach((parent) => this.parents.sendWaiting(parent));
    // A press that waited for the page to come back would only surprise its player.
    this.inputs.discard(({ ballot }, sent) => !ballot && !sent);
    if (this.left || !this.inputs.pending().length) this.parents.dropAll();
    if (!this.parents.all.length) this.primary = undefined;
  }
}
