// Which nodes a source has links to: the page's own at first, two if it can, and others when one
// fails or is crowded.

import { CongestionController, OWN_TERMS, LONGEST_HOLD_MS, isSamePace } from "./congestion.js";
import { Fallback } from "./fallback.js";
import { LONG_AGO } from "./gate.js";
import { openPolling, openSocket } from "./link.js";

/** @import { Link } from "./link.js" */
/** @import { Cue, Joined, Pace, Reply, Server, Value } from "./protocol" */

/**
 * One way to reach one node.
 * @typedef {{ url: string, node?: string, home?: boolean }} Route
 */

/**
 * @typedef {object} Parent
 * @property {Route} route
 * @property {Link} link
 * @property {"dialling" | "open" | "joining" | "hostless" | "crowded" | "good"} state
 * @property {boolean} spare Whether the node was told that it may take this link away.
 * @property {number} lastReceived
 * @property {number} lastSent
 * @property {Pace} pace The pace that the node was last told.
 * @property {boolean} [hasPace] Whether the node has had that pace. A message that it refuses unread may have been the
 *   one with it. A node that has had none would assign its own.
 * @property {number} silence The silence that the pace allowed when the node last spoke, or since.
 * @property {number} renewedAt When the node was last sent the values.
 * @property {number} [joinSentAt]
 * @property {number} [lookedAt] When a look was sent that has yet to be answered.
 * @property {{ values: Record<string, Value>, seq: number }} [waiting] Values that wait for the link's backlog to clear.
 * @property {Joined} [terms] The node's last `joined` message.
 * @property {Map<string, Value>} [held] The ballots that the host holds, as this node last said.
 * @property {Cue} [cue] The cue that the node last sent, until the page has been given it.
 * @property {string} [others] The other nodes in that message, sorted and joined.
 */

// The least silence after which a node that is still linked is dialled again.
const SILENT_REDIAL_MS = 3000;
// How many times as rare the heartbeats of a spare link are.
const SPARE_QUIET = 3;
const DEAD_MS = 10_000;
// How long one dial has before another starts beside it.
const STAGGER_MS = 500;
// A message may have 4,096 bytes, and a character takes up to three.
const MERGED_CHARACTERS = 1300;

/** @type {(route: Route) => boolean} */
const isSocket = (route) => route.url.startsWith("ws");

/** @type {(min: number, max: number) => number} */
const randomBetween = (min, max) => min + Math.random() * (max - min);

export class Parents {
  /**
   * @param {string} home The origin of the first node.
   * @param {(parent: Parent, reply: Reply) => void} onReply
   * @param {(parent: Parent, placing?: boolean) => void} look Asks a node for an offer; `placing` if a move may follow.
   * @param {() => void} onLost Called when a link has failed.
   */
  constructor(home, onReply, look, onLost) {
    this.home = home;
    this.onReply = onReply;
    this.look = look;
    this.onLost = onLost;
    /** @type {Parent[]} */
    this.all = [];
    /** @type {Server[]} */
    this.offered = [];
    /** @type {string[]} The other nodes in the last terms. */
    this.named = [];
    /** @type {string | undefined} */
    this.homeNode = undefined;
    /** @type {Map<string, { at: number, count: number }>} */
    this.failures = new Map();
    this.wanted = 1;
    /** @type {boolean | undefined} Whether the source is sparing a full channel; unknown until the first terms. */
    this.congested = undefined;
    this.controller = new CongestionController();
    /** @type {Parent | undefined} The parent whose round trip is measured; by default whichever is next spoken to. */
    this.measured = undefined;
    this.fallback = new Fallback(home);
    /** The dials since a parent last accepted the source. */
    this.attempts = 0;
    /** A factor for this source's waits, so that a room which has lost its node does not dial as one. */
    this.jitter = randomBetween(0.75, 1.25);
    this.lastAttempt = this.askedHomeAt = -Infinity;
    this.nextLook = 0;
    this.planLook();
    /** @type {{ parent: Parent, better: string } | undefined} */
    this.plannedMove = undefined;
  }

  /** The parents that have accepted the source, best first. */
  joined() {
    /** @type {(parent: Parent) => number} */
    const rank = (parent) =>
      (this.isWorking(parent) ? 0 : 4) +
      (parent.state === "good" ? 0 : 2) +
      (isSocket(parent.route) ? 0 : 1) +
      (parent.spare ? 0.5 : 0);
    const joined = this.all.filter((parent) => ["good", "crowded", "hostless"].includes(parent.state));
    return joined.sort((a, b) => rank(a) - rank(b));
  }

  /**
   * Whether a parent has accepted the source, responds, and hears the host.
   * @param {Parent} parent
   */
  isWorking(parent) {
    return ["good", "crowded"].includes(parent.state) && this.isResponsive(parent);
  }

  /** @param {Parent} parent */
  isResponsive(parent) {
    return parent.state !== "dialling" && performance.now() - parent.lastReceived < this.timeout(parent);
  }

  /**
   * The silence after which a link is taken to have failed.
   * @param {Parent} parent
   */
  timeout(parent) {
    if (!["dialling", "open", "joining"].includes(parent.state))
      return parent.silence * (parent.spare ? SPARE_QUIET : 1);
    // Until it has accepted the source, a node sends no heartbeats. If it has only just served the page, or the
    // channel is full, it is far more likely slow than gone.
    const [least, most] = this.congested === false ? [2400, 3200] : [15_000, 30_000];
    return this.jitter * Math.min(most, least * 1.5 ** Math.max(0, this.attempts - 1));
  }

  /**
   * When the next parent will count as silent, unless it sends something first.
   * @param {number} now
   */
  nextSilence(now) {
    return Math.min(...this.all.map((parent) => parent.lastReceived + this.timeout(parent)).filter((at) => at > now));
  }

  /**
   * Sends a message with the time. It also carries the pace if that has changed, and asks for an echo if one is due.
   * @param {Parent} parent
   * @param {object} message
   */
  send(parent, message) {
    const now = performance.now();
    // A message to a link that is not open yet would wait for the handshake.
    if (!this.measured && parent.state !== "dialling") this.measure(parent);
    const pace = this.controller.pace(now);
    const isNewPace = !parent.hasPace || !isSamePace(pace, parent.pace);
    const wantsEcho = parent === this.measured && this.controller.askForEcho(now);
    parent.lastSent = now;
    parent.pace = pace;
    parent.hasPace = true;
    parent.silence = Math.max(parent.silence, this.controller.silence(pace));
    const timing = { sent_ms: Math.round(now), echo: wantsEcho || undefined, pace: isNewPace ? pace : undefined };
    parent.link.send({ ...message, ...timing });
  }

  /**
   * Chooses the parent whose round trip is measured.
   * @param {Parent | undefined} parent
   */
  measure(parent) {
    if (parent !== this.measured) this.controller.forgetEcho();
    this.measured = parent;
  }

  /**
   * When the source must next speak to a parent, to stay present.
   * @param {Parent} parent
   * @param {number} presence
   */
  keepAliveAt(parent, presence) {
    const hold = Math.min(parent.pace.hold_ms, this.controller.pace(performance.now()).hold_ms);
    // Only an echo can show a congested link that the jam is over.
    if (parent.pace.queue_ms) presence = Math.min(presence, LONGEST_HOLD_MS);
    return parent.lastSent + Math.max(presence, hold * this.controller.renewalShare()) / 3;
  }

  /**
   * Sends values. While the link has a backlog they wait, and new values replace those that do.
   * @param {Parent} parent
   * @param {import("./inputs.js").Outgoing["message"]} message
   */
  sendValues(parent, message) {
    if (!parent.waiting && !parent.link.hasBacklog()) return this.send(parent, message);
    const { action = "", value = null, values = { [action]: value }, seq } = message;
    const merged = { values: { ...parent.waiting?.values, ...values }, seq };
    const fits = JSON.stringify(merged).length < MERGED_CHARACTERS;
    if (!fits) this.sendWaiting(parent);
    parent.waiting = fits ? merged : { values, seq };
  }

  /** @param {Parent} parent */
  sendWaiting(parent) {
    if (parent.waiting) this.send(parent, parent.waiting);
    parent.waiting = undefined;
  }

  /**
   * Takes in an offer. A source moves only if a second look, a random while later, shows the same better
   * node: by then those who moved first are in the figures, so a new node causes no stampede.
   * @param {Parent} parent
   * @param {Server[]} servers
   */
  onOffer(parent, servers) {
    const here = servers.find((server) => server.here);
    if (servers.length) this.offered = servers;
    if (!here) return;
    parent.route.node = here.id;
    if (parent.route.home) this.homeNode = here.id;
    const first = this.plannedMove;
    this.plannedMove = undefined;
    if (parent.state !== "good" || this.goodCount() < this.wanted || this.congested) return;
    const free = this.routes().map((route) => route.node);
    const better = servers.filter(
      (server) => free.includes(server.id) && (1.15 * (server.clients + 1)) / server.share < here.clients / here.share,
    );
    if (first?.parent === parent && better.some((server) => server.id === first.better)) {
      parent.state = "crowded";
    } else if (better.length) {
      this.plannedMove = { parent, better: better[0].id };
      this.nextLook = performance.now() + randomBetween(0, 5000);
    }
  }

  /**
   * A node has accepted the source.
   * @param {Parent} parent
   * @param {Joined} terms
   */
  onJoined(parent, terms) {
    const { live, servers: others } = (parent.terms = terms);
    if (others.length) this.named = others;
    if (isSocket(parent.route)) this.attempts = 0;
    if (!live || parent.state !== "crowded") parent.state = live ? "good" : "hostless";
    this.failures.delete(parent.route.url);
    const unknown = others.some((address) => this.offered.every((server) => server.http !== address));
    const named = [...others].sort().join();
    if (terms.congested || this.congested) return;
    if (unknown && parent.others !== named)
      this.nextLook = Math.min(this.nextLook, performance.now() + randomBetween(0, 700));
    parent.others = named;
  }

  /**
   * Sets how many parents the source should have. A congested link has one, and so has a newcomer to a full channel
   * until its own link has proved calm.
   * @param {Joined} terms
   */
  followPace({ links, congested = false }) {
    const isWary = this.controller.isSlowed() || (congested && this.wanted === 1 && !this.controller.isProvenCalm());
    const wasWary = Boolean(this.congested);
    this.wanted = isWary ? 1 : links;
    this.congested = isWary;
    if (isWary && !wasWary) this.planLook();
    // Nodes may have come and gone meanwhile.
    if (wasWary && !isWary) this.nextLook = performance.now() + randomBetween(0, 1000);
  }

  /** On a full channel a move would cost packets and save none, so looks are rare. */
  planLook() {
    this.nextLook = performance.now() + randomBetween(5000, 15_000) * (this.congested ? 10 : 1);
  }

  /** Works towards the wanted number of good parents. */
  maintain() {
    const now = performance.now();
    for (const parent of this.all)
      if (now - parent.lastReceived > Math.max(DEAD_MS, 2 * this.timeout(parent))) this.drop(parent);
    const joined = this.joined();
    joined.forEach((parent, place) => {
      const duplicate = joined.slice(0, place).some((other) => other.route.node === parent.route.node);
      if (duplicate || place >= this.wanted) this.drop(parent);
    });

    // Plain requests cost four times the packets, so a source that uses them keeps trying for a WebSocket.
    const needsParent = this.goodCount() < this.wanted || joined.some((parent) => !isSocket(parent.route));
    const pending = this.all.filter((parent) => !joined.includes(parent));
    // A node that is answering, however slowly, is given its time before others are dialled.
    const waiting = pending.some((parent) => this.isResponsive(parent));
    // A host that one node has lost is probably gone for all of them.
    const isHostless = joined.some((parent) => parent.state === "hostless");
    // Only a source that has no node, on a channel that has room, is in a hurry.
    const isUrgent = !this.congested && !joined.some((parent) => this.isWorking(parent));
    // Each dial that is under way doubles the wait for the next.
    const doubled = isHostless ? 4 : Math.min(2 ** (pending.length - 1), 4);
    const stagger = STAGGER_MS * (isUrgent ? doubled : 8) * this.jitter;
    const route = needsParent && !waiting ? this.routes()[0] : undefined;
    if (route && (!(pending.length || isHostless) || now - this.lastAttempt >= stagger)) this.dial(route);

    for (const parent of this.all) {
      // A crowded parent is kept if no better node can be reached.
      if (parent.state === "crowded" && !route && now - this.lastAttempt > 4 * STAGGER_MS) parent.state = "good";
      if (parent.state === "open" && !needsParent) this.drop(parent);
      else if (["open", "hostless"].includes(parent.state) && this.mayAskAgain(parent, now)) this.look(parent);
    }
    if (now >= this.nextLook && joined.length) {
      this.planLook();
      const again = joined.find((parent) => parent === this.plannedMove?.parent);
      this.look(again ?? joined[Math.floor(randomBetween(0, joined.length))], Boolean(again));
    }
  }

  /**
   * Whether it is time for another look. One that has yet to be answered is not repeated: TCP does that.
   * @param {Parent} parent
   * @param {number} now
   */
  mayAskAgain(parent, now) {
    return parent.lookedAt === undefined && now - parent.lastSent >= (this.congested ? 5000 : 1000);
  }

  /** @param {Parent} parent */
  drop(parent) {
    if (!this.all.includes(parent)) return;
    this.all = this.all.filter((other) => other !== parent);
    if (parent === this.measured) this.measure(undefined);
    const count = (this.failures.get(parent.route.url)?.count ?? 0) + 1;
    this.failures.set(parent.route.url, { at: performance.now() + randomBetween(0, 300), count });
    parent.link.close();
  }

  dropAll() {
    this.all.forEach((parent) => this.drop(parent));
    this.failures.clear();
  }

  /** Asks the page's own node for an offer, unless it has lately been dialled for that. */
  askHome() {
    const home = this.all.find(({ route }) => route.home);
    if (home && home.lookedAt === undefined) this.look(home);
    else if (!home && performance.now() - this.askedHomeAt > DEAD_MS) {
      this.askedHomeAt = performance.now();
      this.dial(this.homeRoute());
    }
  }

  /** @private */
  homeRoute() {
    return { url: `${this.home.replace(/^http/, "ws")}/play`, node: this.homeNode, home: true };
  }

  goodCount() {
    return this.all.filter((parent) => parent.state === "good" && this.isResponsive(parent)).length;
  }

  /** The routes that could be dialled now, best first. */
  routes() {
    const connected = this.all.some((parent) => this.isWorking(parent));
    /** @type {Route} */
    const home = this.homeRoute();
    const schemes = this.home.startsWith("https") ? ["ws", "wss"] : ["ws"];
    /** @type {Route[]} */
    const routes = this.offered
      .filter((server) => !(server.full && connected))
      .flatMap(({ id, http }) => {
        if (id === this.homeNode) return [home];
        return http ? schemes.map((scheme) => ({ url: `${scheme}://${http}/play`, node: id })) : [];
      });
    // On a full channel a source hardly looks, so its terms may name nodes that no offer has.
    const unoffered = connected
      ? []
      : this.named.filter((http) => this.offered.every((server) => server.http !== http));
    routes.push(...unoffered.flatMap((http) => schemes.map((scheme) => ({ url: `${scheme}://${http}/play` }))));
    const isPolling = this.all.some((parent) => !isSocket(parent.route));
    if (!connected || isPolling) routes.push(home);
    if (!connected && this.fallback.isNeeded()) routes.push({ ...home, url: `${this.home}/play` });
    const free = routes.filter((route) => {
      const { at, count } = this.failures.get(route.url) ?? { at: -Infinity, count: 0 };
      const retry = Math.min(700 * 1.3 ** (count - 1), this.congested ? 8000 : 1500) * this.jitter;
      const avoid = !connected
        ? retry
        : isPolling
          ? Math.min(1000 * 2 ** count, 60_000)
          : Math.min(10_000 * count, 60_000);
      /** @type {(parent: Parent) => unknown} */
      const taken = (parent) =>
        (parent.route.url === route.url &&
          (connected || performance.now() - parent.lastReceived < Math.max(SILENT_REDIAL_MS, this.timeout(parent)))) ||
        ((route.node !== undefined || route.home) &&
          parent.route.node === route.node &&
          this.isResponsive(parent) &&
          (isSocket(parent.route) || !isSocket(route)));
      return performance.now() - at >= avoid && !this.all.some(taken);
    });
    /** @type {(route: Route) => number} */
    const tries = (route) =>
      (this.failures.get(route.url)?.count ?? 0) + this.all.filter((parent) => parent.route.url === route.url).length;
    return free.sort((a, b) => tries(a) - tries(b));
  }

  /** @param {Route} route */
  dial(route) {
    const now = (this.lastAttempt = performance.now());
    this.attempts += 1;
    const link = (isSocket(route) ? openSocket : openPolling)(route.url, {
      onOpen: () => route.home && this.fallback.onSocketOpen(),
      onReply: (/** @type {Reply} */ reply) => {
        if (!this.all.includes(parent)) return;
        parent.lastReceived = performance.now();
        if (reply.echo && parent === this.measured) this.controller.onEcho(parent.lastReceived, reply.echo);
        if (reply.error?.code === "too_fast") {
          // A node does not answer each message that is past its rate, so a look or a join may be among them.
          parent.hasPace = false;
          parent.lookedAt = undefined;
          if (parent.state === "joining" && reply.error.seq !== undefined) parent.state = "open";
          if (parent === this.measured) this.controller.forgetEcho();
        }
        const paces = [parent.pace, this.controller.pace(parent.lastReceived)];
        parent.silence = Math.max(...paces.map((pace) => this.controller.silence(pace)));
        if (parent.state === "dialling") parent.state = "open";
        this.onReply(parent, reply);
      },
      onClose: () => {
        if (!this.all.includes(parent)) return;
        if (route.home && isSocket(route)) this.fallback.onSocketFailed();
        this.drop(parent);
        this.onLost();
      },
    });
    /** @type {Parent} */
    const parent = {
      route,
      link,
      state: "dialling",
      spare: false,
      lastReceived: now,
      lastSent: now,
      pace: OWN_TERMS,
      silence: this.controller.silence(OWN_TERMS),
      renewedAt: LONG_AGO,
    };
    this.all.push(parent);
    this.look(parent);
  }
}
