// People on one channel, with Sage and with a plain WebSocket server: `node tests/air/bench.js --help`.
// It needs root, iproute2, nftables and Debian's node-ws, and runs in a network namespace of its own.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";
import { parseArgs } from "node:util";
import { CHOICES, clock, PERIOD_MS, TIMERS } from "./phones.js";

const DEFAULTS = {
  node: join(import.meta.dirname, "../../target/release/sage-node"),
  people: "300,600,1500",
  servers: "0,1,5",
  packets: "4000",
  loss: "0.005",
  changes: "0.5",
  ttl: "350",
  settle: "25",
  seconds: "20",
};
const strings = Object.entries(DEFAULTS).map(([name, value]) => [name, { type: "string", default: value }]);
const options = parseArgs({ options: { ...Object.fromEntries(strings), help: { type: "boolean" } } }).values;

const here = (file) => join(import.meta.dirname, file);
const sent = () => JSON.parse(execFileSync("tc", ["-s", "-j", "qdisc", "show", "dev", "lo"]))[0].packets;

/** Runs one crowd against so many Sage nodes, or against the plain server if that is 0. */
async function measure(people, servers, port) {
  const [folder, children] = [mkdtempSync(join(tmpdir(), "sage-air-")), []];
  const start = (program, ...words) => {
    const [child, lines] = [spawn(program, words.map(String), { stdio: ["ignore", "pipe", "ignore"] }), []];
    createInterface(child.stdout).on("line", (line) => lines.push({ seen: clock(), ...JSON.parse(line) }));
    children.push({ child, ended: once(child, "close") });
    return lines;
  };
  const timers = Array.from(
    { length: TIMERS },
    (_, n) => `name = "timer${n}", range = [0, 9999], granularity = 0.5, aggregate = "max"`,
  );
  const actions = [`name = "move", choices = ${JSON.stringify(CHOICES)}`, ...timers];
  const app = `name = "air"\nperiod_ms = ${PERIOD_MS}\naction = [${actions.map((keys) => `{ ${keys}, ttl_ms = ${options.ttl} }`)}]`;
  writeFileSync(join(folder, "air.toml"), app);
  const node = (n, ...role) => {
    const addresses = ["--listen", `127.0.0.1:${port + 100 + n}`, "--http", `127.0.0.1:${port + n}`];
    return start(
      options.node,
      ...role,
      ...addresses,
      "--no-mdns",
      "--class",
      "high",
      "--state-dir",
      join(folder, `${n}`),
    );
  };
  try {
    const frames = servers
      ? node(0, "host", join(folder, "air.toml"))
      : start("node", here("plain.js"), port, options.ttl);
    for (let n = 1; n < servers; n++) node(n, "serve", "--peer", `127.0.0.1:${port + 100}`);
    await pause(3000);
    const steps = start(
      "node",
      here("phones.js"),
      servers ? "sage" : "plain",
      `http://127.0.0.1:${port}`,
      people,
      options.changes,
    );
    await pause(1000 * options.settle);
    const [from, before] = [clock(), sent()];
    await pause(1000 * options.seconds);
    const [to, packets] = [clock(), sent() - before];
    await pause(3000);
    if (children.some(({ child }) => child.exitCode !== null)) throw new Error("a process has ended early");

    const weights = frames
      .filter(({ seen }) => from <= seen && seen < to)
      .map(({ groups }) => groups.all.actions.move?.weight ?? 0);
    // A step that no frame has shown counts as what it has taken so far.
    const delay = ({ action, step, at }) =>
      (frames.find(({ seen, groups }) => seen >= at && groups.all.actions[action]?.value > step - 0.5)?.seen ??
        clock()) - at;
    const delays = steps
      .filter(({ at }) => from <= at && at < to)
      .map(delay)
      .sort((a, b) => a - b);
    const [median, p90] = [0.5, 0.9].map((share) => delays[Math.floor(share * delays.length)]?.toFixed(0));
    const counted = (100 * weights.reduce((sum, weight) => sum + weight, 0)) / weights.length / people;
    return [counted.toFixed(1), median, p90, (packets / options.seconds).toFixed(0)];
  } finally {
    children.forEach(({ child }) => child.kill("SIGKILL"));
    await Promise.all(children.map(({ ended }) => ended));
    rmSync(folder, { recursive: true });
  }
}

if (options.help) {
  console.log("Lists take commas, and 0 servers is the plain one. The defaults:");
  Object.entries(DEFAULTS).forEach(([name, value]) => console.log(`  --${name} ${value}`));
} else if (!process.env.SAGE_AIR_ISOLATED) {
  const env = { ...process.env, SAGE_AIR_ISOLATED: "1" };
  process.exitCode = spawnSync("unshare", ["--net", ...process.argv], { env, stdio: "inherit" }).status ?? 1;
} else {
  const loss = `numgen random mod 100000 < ${Math.round(100_000 * options.loss)} drop`;
  execFileSync("nft", [`table inet air { chain input { type filter hook input priority 0; ${loss}; }; }`]);
  console.log("| People | Server | Counted, % | Median, ms | p90, ms | Packets a second |\n|---|---|---|---|---|---|");
  let port = 10_000;
  for (const people of options.people.split(",").map(Number)) {
    for (const servers of options.servers.split(",").map(Number)) {
      execFileSync(here("channel"), [options.packets]);
      const name = servers ? `Sage, ${servers} ${servers > 1 ? "nodes" : "node"}` : "Plain WebSocket";
      console.log(`| ${[people, name, ...(await measure(people, servers, (port += 200)))].join(" | ")} |`);
    }
  }
}
