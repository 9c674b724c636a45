// One participant: joins an app, sends its input, and reports to the page.

import { appOfPage, codeOfPage, isFreeController } from "./address.js";
import { Ballots } from "./ballots.js";
import { codesToTry, isTicket, sendableCode } from "./codes.js";
import { CuePlayer } from "./cues.js";
import { IdKeepers, PROBE_MS } from "./id-keepers.js";
import { Inputs } from "./inputs.js";
import { timeRequest, timeoutSignal } from "./link.js";
import { SourceStorage, randomId } from "./storage.js";
import { Parents } from "./parents.js";
import { sendDue } from "./sending.js";
import { ShowChoice } from "./show.js";
import { bestTerms, controllerAddress, inputTerms, pageTerms } from "./terms.js";

/** @import { Ballot } from "./ballots.js" */
/** @import { StoredApp } from "./storage.js" */
/** @import { Parent } from "./parents.js" */
/** @import { Cue, GroupFrame, Joined, Offer, Refusal, Reply, Show, Standing, Value } from "./protocol" */

/**
 * `connecting`: no server answers. `waiting`: one does, but no app is running or none is chosen.
 * `refused`: see the last error. `reconnecting`: it had joined, and has lost the way to the host.
 * @typedef {"connecting" | "waiting" | "refused" | "connected" | "reconnecting"} State
 */

/**
 * @typedef {object} Options
 * @property {string} [app] By default, the one that the page's address names, or else whichever the show is on.
 * @property {string} [show] The id of the app's show. By default, the page's `?show=`, or else the show of its server.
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
// How long a source waits for an app whose host is gone, while another app runs.
const APP_GRACE_MS = 3000;
// The wait before a refused join is tried again.
const JOIN_RETRY_MS = 5000;
const PROMOTION_RETRY_MS = 3000;
// A stranger may serve an open show, and is given only so much of the browser's id.
const OPEN_ID_LENGTH = 16;

export class Source {
  /** @param {Options} [options] */
  constructor(options = {}) {
    /** @type {Options} */
    this.options = { ...options, app: options.app ?? appOfPage() };
    this.storage = new SourceStorage(options.id);
    const code = sendableCode(options.code ?? codeOfPage(this.storage.persistent) ?? "");
    if (code) this.storage.addCode(code);
    this.run = randomId();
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
        if (parent.state === "dialling" && !this.storedApp?.code) this.refusedUntil = 0;
        parent.lookedAt = performance.now();
        const look = this.storedApp?.app ?? this.options.app ?? true;
        // Only the page's own server can say which show has taken the place of the page's.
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
    this.refusedUntil = 0;
    /** @type {string[]} Earlier codes that the app has yet to refuse. */
    this.oldCodes = [];
    /** @type {string | undefined} The code that the person has given, until it is accepted or refused. */
    this.givenCode = code || undefined;
    /** The last ticket that this tab knows of. */
    this.ticket = this.storage.ticket();
    /** Whether the browser may have been given a later ticket at the host's address. */
    this.isTicketInDoubt = !this.storage.isCarried;
    this.isFetchingId = false;
    this.idKeepers = new IdKeepers(this.storage);
    /** Whether any node may serve the show. */
    this.isOpen = false;
    this.connectedAt = -Infinity;
    this.reportedState = "";
    this.timer = 0;
    this.left = false;
    document.addEventListener("visibilitychange", () => {
      this.isTicketInDoubt ||= document.hidden;
      this.followTicket();
    });
    // Some phones freeze a page without hiding it first.
    addEventListener("pagehide", () => this.suspend());
    for (const event of ["pageshow", "focus", "storage"]) addEventListener(event, () => this.followTicket());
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
      code = sendableCode(code);
      this.storage.addCode(code);
      this.ticket = this.storage.ticket();
      this.givenCode = code;
      this.oldCodes = [];
      // Another ticket is another person, and what the last one did is not theirs.
      if (code !== this.storedApp?.code) this.leaveApp();
    }
    const wanted = app ?? this.storedApp?.app;
    if (wanted !== undefined) this.enterApp(wanted);
    this.joinAgain();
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

  /** @private */
  joinAgain() {
    this.refusedUntil = 0;
    for (const parent of this.parents.all) {
      if (parent.state === "open") this.parents.look(parent);
      else if (parent.state !== "dialling") this.sendJoin(parent);
    }
  }

  /**
   * Becomes the holder of a ticket that another tab has been given since this one last looked.
   * @private
   */
  followTicket() {
    this.storage.refresh();
    if (this.storage.ticket() !== this.ticket) {
      this.ticket = this.storage.ticket();
      this.givenCode = undefined;
      if (this.storedApp && (!this.terms || isTicket(this.storedApp.code))) {
        this.leaveApp();
        this.chooseCode(this.storedApp);
        this.joinAgain();
      }
    }
    this.update();
  }

  /**
   * @private
   * @param {StoredApp} storedApp
   */
  chooseCode(storedApp) {
    this.oldCodes = codesToTry(storedApp.code, this.storage.codes, this.ticket);
    storedApp.code = this.oldCodes[0];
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
    if (offer) this.onOffer(parent, offer);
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
    if (error && error.seq === undefined) this.onError(parent, error);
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
   * A numbered message was refused. A press or a ballot is sent again only if the server had no room for it.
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
   * @private
   * @param {boolean} again Whether to repeat the ballots that the page has been told of.
   */
  reportBallots(again) {
    if (this.primary?.held) this.ballots.held = new Map(this.primary.held);
    const news = this.terms ? this.ballots.news(this.terms, this.inputs.pending(), again) : [];
    news.forEach((ballot) => this.options.onBallot?.(ballot));
  }

  /** @private */
  reportCue() {
    const cue = this.primary?.cue;
    if (!this.primary || !cue) return;
    this.primary.cue = undefined;
    this.cues.show(cue);
  }

  /**
   * Goes to the host for this browser's id or its last ticket, if it can reach it, so that it is one person at every
   * server's address.
   * @private
   * @param {string} host
   * @param {Offer} offer
   */
  fetchId(host, { servers }) {
    const { isNew } = this.storage;
    // A ballot that is on its way would not outlast the visit.
    const wantsTicket = this.isTicketInDoubt && this.ticket !== undefined && !this.inputs.pending().length;
    this.storage.isNew = this.isTicketInDoubt = false;
    if (!isNew && !wantsTicket) return;
    if (location.protocol !== "http:" || servers.find(({ here }) => here)?.http !== location.host) return;
    this.isFetchingId = true;
    const query = `${new URLSearchParams({ to: location.href })}${isNew ? "" : "&codes"}`;
    const address = `http://${host}/id?${query}${this.storage.codesFragment()}`;
    const stay = () => {
      this.isFetchingId = false;
      this.joinAgain();
    };
    // The person may vote while the host is tried.
    timeRequest(`http://${host}`, timeoutSignal(PROBE_MS)).then(
      () => (this.inputs.pending().length ? stay() : this.leavePage(address)),
      stay,
    );
  }

  /**
   * @private
   * @param {Parent} parent
   * @param {Offer} offer
   */
  onOffer(parent, offer) {
    const current = this.storedApp?.app;
    parent.lookedAt = undefined;
    if (!this.show.admits(offer.show)) return;
    // A link that leads nowhere would keep the page from dialling its own server, which may have another show by now.
    const isIdle = parent.state === "open" && !offer.apps.length && this.show.silence() !== undefined;
    if (isIdle && !this.parents.all.some(({ route }) => route.home)) return this.parents.drop(parent);
    // Two servers may disagree for a moment, so only the primary decides.
    if (parent === this.primary || !this.primary || !this.parents.isWorking(this.primary)) {
      [this.apps, this.lostApps] = [offer.apps, offer.lost ?? []];
      const stays =
        current !== undefined && (offer.apps.includes(current) || performance.now() - this.connectedAt < APP_GRACE_MS);
      const only = offer.apps.length === 1 ? offer.apps[0] : undefined;
      const app = this.options.app ?? offer.featured ?? (stays ? current : only);
      if (app !== undefined && offer.apps.includes(app) && offer.show) this.enterShow(offer.show);
      if (app !== undefined && app !== current) this.enterApp(app);
      this.offerShows(offer.shows ?? [], app);
    }
    if (offer.shows || offer.show !== this.show.id) return;
    if (offer.app) this.followOpenness(parent, offer.open);
    if (offer.id_at && this.options.sharedId) this.fetchId(offer.id_at, offer);
    if (offer.app === this.storedApp?.app) this.parents.onOffer(parent, offer.servers);
    if (parent.state !== "open" || !this.storedApp || !offer.apps.includes(this.storedApp.app)) return;
    // An offer about another app says nothing of the servers for this one.
    if (offer.app === this.storedApp.app) this.sendJoin(parent);
    else this.parents.look(parent);
  }

  /**
   * Joins again as another source if the show has become open, or guarded. Only the page's own server is believed about
   * the second, since a stranger would otherwise get the whole id and the codes by asking.
   * @private
   * @param {Parent} parent
   * @param {boolean} [isOpen]
   * @returns {boolean} Whether the source joins again.
   */
  followOpenness(parent, isOpen = false) {
    if (isOpen === this.isOpen || !this.storage.persistent) return false;
    if (!isOpen && !parent.route.home) {
      this.parents.askHome();
      return false;
    }
    this.isOpen = isOpen;
    if (!this.terms || !this.storedApp) return false;
    this.leaveApp();
    this.chooseCode(this.storedApp);
    this.joinAgain();
    return true;
  }

  /**
   * Notes the shows that a look may mean, and tells the page once if that keeps it out of `app`.
   * @private
   * @param {Show[]} shows
   * @param {string | undefined} app
   */
  offerShows(shows, app) {
    const isNews = !this.shows.length && shows.filter(({ apps }) => app !== undefined && apps.includes(app)).length > 1;
    this.shows = shows;
    if (!isNews) return;
    const list = shows.map(({ id, host }) => `${id} on "${host}"`).join(", ");
    this.options.onError?.({ code: "ambiguous_app", message: `several shows have an app "${app}": ${list}`, shows });
  }

  /**
   * Makes `id` the show to join. Input that was meant for another show is dropped.
   * @private
   * @param {string | undefined} id
   */
  enterShow(id) {
    if (this.show.id !== undefined && id !== this.show.id) this.leaveApp();
    this.show.follow(id);
  }

  /**
   * Makes `app` the app to join. Input that was meant for another app is dropped.
   * @private
   * @param {string} app
   */
  enterApp(app) {
    if (app !== this.storedApp?.app) {
      this.leaveApp();
      this.storedApp = this.storage.storedApp(app);
      this.chooseCode(this.storedApp);
    }
    this.storedApp.group = this.options.group ?? this.storedApp.group;
    this.storedApp.code = this.givenCode ?? this.storedApp.code;
    this.storage.save();
  }

  /** @private */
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
    this.refusedUntil = 0;
  }

  /**
   * Sends a join. A second link waits for the first, which settles the group.
   * @private
   * @param {Parent} parent
   */
  sendJoin(parent) {
    const others = this.parents.all.filter((other) => other !== parent && this.parents.isResponsive(other));
    if (!this.storedApp || this.isFetchingId || performance.now() < this.refusedUntil) return;
    if (!this.terms && others.some(({ state }) => state === "joining")) return;
    const { app, group, code } = this.storedApp;
    // A spare link has had few heartbeats, so its time-out starts now.
    if (parent.spare && this.parents.isResponsive(parent)) parent.lastReceived = performance.now();
    parent.spare = parent !== this.primary && others.some((other) => other.state === "good" && !other.spare);
    if (parent.state === "open") parent.state = "joining";
    parent.joinSentAt = performance.now();
    const results = !parent.spare && Boolean(this.options.onResult);
    const { id } = this.storage.stored;
    const isNewChoice = this.options.group !== undefined && this.options.group !== this.terms?.group;
    this.parents.send(parent, {
      join: app,
      show: this.show.id,
      id: this.isOpen ? id.slice(0, OPEN_ID_LENGTH) : id,
      group,
      code: this.isOpen ? this.givenCode : code,
      run: this.run,
      heartbeat: true,
      quiet: true,
      resume: !isNewChoice && Boolean(group ?? this.terms),
      spare: parent.spare,
      results,
      ballots: !parent.spare,
      rounds: true,
      scenes: true,
    });
  }

  /**
   * @private
   * @param {Parent} parent
   * @param {Joined} terms
   * @param {StoredApp} storedApp
   */
  onJoined(parent, terms, storedApp) {
    if (parent.state === "open" || this.followOpenness(parent, terms.open)) return;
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
    this.options.group = this.givenCode = undefined;
    this.storage.save();
    this.options.onJoined?.(terms);
    refusals.forEach((refusal) => this.options.onError?.(refusal));
    this.reportBallots(true);
  }

  /**
   * @private
   * @param {Parent} parent
   * @param {Refusal} error
   */
  onError(parent, error) {
    if (error.code === "bad_code" && this.followOpenness(parent)) return;
    const joining = parent.state === "joining";
    if (joining || error.code === "unknown_app" || error.code === "bad_code") parent.state = "open";
    if (error.code === "full") {
      this.parents.drop(parent);
    } else if (error.code === "unknown_group" && this.storedApp) {
      // The app has been edited since the source was given that group.
      this.storedApp.group = this.options.group = undefined;
      this.sendJoin(parent);
    } else if (error.code === "bad_code" && this.storedApp) {
      // A wrong code is not tried again: guesses slow down everybody at this address.
      const wrong = this.storedApp.code;
      this.oldCodes = this.oldCodes.filter((code) => code !== wrong);
      // An earlier ticket is somebody else's, unless the last one is good for nothing. Whoever has just given it is told.
      const isHeld = this.storage.stored.seats.some((seat) => seat !== this.storedApp && seat.code === this.ticket);
      if (error.ticket && (isHeld || isTicket(this.givenCode)))
        this.oldCodes = this.oldCodes.filter((code) => code === this.ticket);
      this.storedApp.code = this.oldCodes[0];
      if (this.storedApp.code !== undefined) return this.sendJoin(parent);
      this.refusedUntil = Infinity;
      error = { ...error, given: this.givenCode };
      this.givenCode = undefined;
    } else if (joining && error.code !== "unknown_app") {
      this.refusedUntil = performance.now() + JOIN_RETRY_MS;
    }
    this.options.onError?.(error);
  }

  /**
   * Sends what is due, and sets the timer for what will be.
   * @private
   */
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
      if (this.primary?.spare) this.sendJoin(this.primary);
    }
    // After a stall a server may refuse the join that makes a spare link the primary, as too fast.
    if (this.primary?.terms?.spare && now - (this.primary.joinSentAt ?? 0) >= PROMOTION_RETRY_MS)
      this.sendJoin(this.primary);
    if (this.primary) parents.measure(this.primary);
    sendDue(this, now);
    this.reportBallots(false);
    this.reportCue();
    if (this.options.sharedId && !parents.congested && !this.inputs.pending().length)
      this.idKeepers.visit(this.primary?.terms?.id_keepers ?? [], now);
    const keepAliveAt = (/** @type {Parent} */ parent) =>
      parents.keepAliveAt(parent, this.terms?.presence_ms ?? Infinity);
    for (const parent of joined) if (now >= keepAliveAt(parent)) parents.send(parent, {});
    this.reportState(now);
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

  /**
   * @private
   * @param {number} now
   */
  reportState(now) {
    /** @type {State} */
    let state = this.parents.all.some((parent) => this.parents.isResponsive(parent)) ? "waiting" : "connecting";
    if (this.primary && this.parents.isWorking(this.primary)) {
      state = "connected";
      this.connectedAt = now;
      this.show.follow(this.show.id);
    } else if (now < this.refusedUntil) {
      state = "refused";
    } else if (this.terms) {
      // Between a server's answer and the join, a page must not put its controls away.
      const isRejoining = this.apps.includes(this.terms.app) && this.connectedAt > this.refusedUntil;
      if (state === "connecting" || this.primary || isRejoining) state = "reconnecting";
    }
    const summary = JSON.stringify([state, this.apps, this.lostApps, this.shows]);
    if (summary === this.reportedState) return;
    this.reportedState = summary;
    this.options.onState?.(state, this.apps);
  }
}
