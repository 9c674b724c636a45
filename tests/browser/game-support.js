// What the tests of games share.

import { eventually, open, sage } from "./harness.js";

/** The link for the projector, with its token. */
export const projectorLink = async (host) => (await host.waitForLog(/http\S+#cue=\S+/))[0];

/** The next frame that a node makes or passes on. A plain node prints none. */
async function nextFrame(node) {
  const reader = (await fetch(`${node.url}/frames`, { signal: AbortSignal.timeout(30_000) })).body.getReader();
  let text = "";
  while (!text.includes("\n")) text += Buffer.from((await reader.read()).value);
  await reader.cancel();
  return JSON.parse(text.split("\n")[0]);
}

export const frameAt = (node, wanted) =>
  eventually(async () => {
    const frame = await nextFrame(node);
    return wanted(frame) && frame;
  }, wanted);

/** Waits for as long as the show may take to put a game's state on disk and on the standby. */
export async function settled(node) {
  const { tick } = await frameAt(node, () => true);
  await frameAt(node, (frame) => frame.tick > tick + 8);
}

/** Starts a plain node, and waits until it stands by with these `paths` of the host's pages. */
export async function startStandby(t, host, paths = [], files = {}) {
  const standby = await sage(t, `serve --peer ${host.listen}`, files);
  await eventually(async () => (await standby.status()).hosting?.[0]?.in_step, "a standby in step");
  for (const path of paths) await eventually(async () => (await fetch(standby.url + path)).ok, `${path} to travel`);
  return standby;
}

/** Waits until a projector page has asked its node twice more, and so knows of the standby. */
export async function refreshed(screen) {
  const polls = () => screen.requests.filter((url) => /\/apps(\?|$)/.test(url)).length;
  const before = polls();
  await eventually(() => polls() >= before + 2, "the page to poll");
}

// A page cannot be asked anything while it loads.
export const arrival = (page, node) =>
  eventually(async () => (await page.evaluate(() => location.host).catch(() => "")) === node.http, "the page to move");

/** Joins `size` people, and returns a function by which the first `count` of them press an action. */
export async function joinCrowd(t, host, size, join) {
  const page = await open(t, `${host.url}/metrics`);
  const connect = ([size, join]) => {
    window.people = Array.from({ length: size }, (_, index) => {
      const socket = new WebSocket(`ws://${location.host}/play`);
      socket.onopen = () => {
        socket.send(JSON.stringify({ ...join, id: `person ${index}` }));
        setInterval(() => socket.readyState === WebSocket.OPEN && socket.send("{}"), 500);
      };
      return socket;
    });
  };
  await page.evaluate(connect, [size, join]);
  await host.waitForFrame((frame) => frame.groups[join.group].population === size);
  const press = ([count, action]) =>
    window.people.slice(0, count).forEach((socket) => socket.send(JSON.stringify({ action })));
  return (count, action) => page.evaluate(press, [count, action]);
}
