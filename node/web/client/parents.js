// Which servers a source has links to: the page's own at first, two if it can, and others when one
// fails or is crowded.

import { openPolling, openSocket } from "./link.js";

/** @import { Link } from "./link.js" */
/** @import { Joined, Reply, Server } from "./protocol" */

/**
 * One way to reach one server.
 * @typedef {{ url: string, node?: string, home?: boolean }} Route
 */

/**
 * @typedef {object} Parent
 * @property {Route} route
 * @property {Link} link
 * @property {"dialling" | "open" | "joining" | "hostless" | "crowded" | "good"} state
 * @property {boolean} spare Whether the server was told that it may take this link away.
 * @property {number} lastReceived
 * @property {number} lastSent
 * @property {Map<string, number>} valueSentAt When the server, if overloaded, was last sent each action's value.
 * @property {Joined} [terms] The server's last `joined` message.
 * @property {string} [others] The other servers in that message, sorted and joined.
 */

// A server sends something every second. After this much silence another server is sought.
const SILENCE_MS = 1500;
const DEAD_MS = 10_000;
// How long one dial has before another starts beside it.
const STAGGER_MS = 500;

/** @type {(min: number, max: number) => number} */
const randomBetween = (min, max) => min + Math.random() * (max - min);

export class Parents {
  /**
   * @param {string} home The origin of the first server.
   * @param {(parent: Parent, reply: Reply) => void} onReply
   * @param {(parent: Parent, placing?: boolean) => void} look Asks a server for an offer; `placing` if a move may follow.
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
    /** @type {string | undefined} */
    this.homeNode = undefined;
    /** @type {Map<string, { at: number, count: number }>} */
    this.failures = new Map();
    this.wanted = 1;
    this.lastAttempt = -Infinity;
    this.nextLook = performance.now() + randomBetween(5000, 15_000);
    /** @type {{ parent: Parent, better: string } | undefined} */
    this.plannedMove = undefined;
  }

  /** The parents that have accepted the source, best first. */
  joined() {
    /** @type {(parent: Parent) => number} */
    const rank = (parent) =>
      (this.isWorking(parent) ? 0 : 4) +
      (parent.state === "good" ? 0 : 2) +
      (parent.route.url.startsWith("ws") ? 0 : 1);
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
    // Until it has accepted the source, a server sends no heartbeats.
    const timeout = ["open", "joining"].includes(parent.state) ? 2 * SILENCE_MS : SILENCE_MS;
    return parent.state !== "dialling" && performance.now() - parent.lastReceived < timeout;
  }

  /**
   * When the next parent will count as silent, unless it sends something first.
   * @param {number} now
   */
  nextSilence(now) {
    return Math.min(...this.all.map(({ lastReceived }) => lastReceived + SILENCE_MS).filter((at) => at > now));
  }

  /**
   * @param {Parent} parent
   * @param {object} message
   */
  send(parent, message) {
    parent.lastSent = performance.now();
    parent.link.send(message);
  }

  /**
   * Takes in an offer. A source moves only if a second look, a random while later, shows the same better
   * server: by then those who moved first are in the figures, so a new server causes no stampede.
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
    if (parent.state !== "good" || this.goodCount() < this.wanted) return;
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
   * A server has accepted the source.
   * @param {Parent} parent
   * @param {boolean} live
   * @param {string[]} others
   */
  onJoined(parent, live, others) {
    if (!live || parent.state !== "crowded") parent.state = live ? "good" : "hostless";
    this.failures.delete(parent.route.url);
    const unknown = others.some((address) => this.offered.every((server) => server.http !== address));
    const named = [...others].sort().join();
    if (unknown && parent.others !== named)
      this.nextLook = Math.min(this.nextLook, performance.now() + randomBetween(0, 700));
    parent.others = named;
  }

  /** Works towards the wanted number of good parents. */
  maintain() {
    const now = performance.now();
    for (const parent of this.all) if (now - parent.lastReceived > DEAD_MS) this.drop(parent);
    const joined = this.joined();
    joined.forEach((parent, place) => {
      const duplicate = joined.slice(0, place).some((other) => other.route.node === parent.route.node);
      if (duplicate || place >= this.wanted) this.drop(parent);
    });

    const needsParent = this.goodCount() < this.wanted;
    const waiting = this.all.some((parent) => parent.state === "open" && this.isResponsive(parent));
    // A host that one server has lost is probably gone for all of them.
    const stagger = joined.some((parent) => parent.state === "hostless") ? 4 * STAGGER_MS : STAGGER_MS;
    const underWay = this.all.some((parent) => !joined.includes(parent)) || stagger > STAGGER_MS;
    const route = needsParent && !waiting ? this.routes()[0] : undefined;
    if (route && (!underWay || now - this.lastAttempt >= stagger)) this.dial(route);

    for (const parent of this.all) {
      // A crowded parent is kept if no better server can be reached.
      if (parent.state === "crowded" && !route && now - this.lastAttempt > 4 * STAGGER_MS) parent.state = "good";
      if (parent.state === "open" && !needsParent) this.drop(parent);
      else if (["open", "hostless"].includes(parent.state) && now - parent.lastSent >= 1000) this.look(parent);
    }
    if (now >= this.nextLook && joined.length) {
      this.nextLook = now + randomBetween(5000, 15_000);
      const again = joined.find((parent) => parent === this.plannedMove?.parent);
      this.look(again ?? joined[Math.floor(randomBetween(0, joined.length))], Boolean(again));
    }
  }

  /** @param {Parent} parent */
  drop(parent) {
    if (!this.all.includes(parent)) return;
    this.all = this.all.filter((other) => other !== parent);
    const count = (this.failures.get(parent.route.url)?.count ?? 0) + 1;
    this.failures.set(parent.route.url, { at: performance.now() + randomBetween(0, 300), count });
    parent.link.close();
  }

  dropAll() {
    this.all.forEach((parent) => this.drop(parent));
    this.failures.clear();
  }

  goodCount() {
    return this.all.filter((parent) => parent.state === "good" && this.isResponsive(parent)).length;
  }

  /** The routes that could be dialled now, best first. Plain requests cost most, and are only for a first link. */
  routes() {
    const connected = this.all.some((parent) => this.isWorking(parent));
    /** @type {Route} */
    const home = { url: `${this.home.replace(/^http/, "ws")}/play`, node: this.homeNode, home: true };
    const schemes = this.home.startsWith("https") ? ["ws", "wss"] : ["ws"];
    /** @type {Route[]} */
    const routes = this.offered
      .filter((server) => !(server.full && connected))
      .flatMap(({ id, http }) => {
        if (id === this.homeNode) return [home];
        return http ? schemes.map((scheme) => ({ url: `${scheme}://${http}/play`, node: id })) : [];
      });
    if (!connected) routes.push(home, { ...home, url: `${this.home}/play` });
    const free = routes.filter((route) => {
      const { at, count } = this.failures.get(route.url) ?? { at: -Infinity, count: 0 };
      const avoid = connected ? Math.min(10_000 * count, 60_000) : 700;
      /** @type {(parent: Parent) => boolean} */
      const taken = (parent) =>
        (parent.route.url === route.url && (connected || performance.now() - parent.lastReceived < 2 * SILENCE_MS)) ||
        (parent.route.node === route.node && this.isResponsive(parent));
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
    const link = (route.url.startsWith("ws") ? openSocket : openPolling)(route.url, {
      onReply: (reply) => {
        if (!this.all.includes(parent)) return;
        parent.lastReceived = performance.now();
        if (parent.state === "dialling") parent.state = "open";
        this.onReply(parent, reply);
      },
      onClose: () => {
        if (!this.all.includes(parent)) return;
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
      valueSentAt: new Map(),
    };
    this.all.push(parent);
    this.look(parent);
  }
}
