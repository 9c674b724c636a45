// Real processes on one emulated access point, each device in a network namespace of its own.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readlinkSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";
import { parseArgs } from "node:util";
import { clock } from "./phones.js";

export const ORIGIN = "http://10.88.0.1:8400";

const built = (file) => join(import.meta.dirname, "../../target/release", file);
const COMMON = { node: built("sage-node"), radio: built("examples/radio"), link: "cable", busy: "0", arrive: "10" };

/** Reads the flags, and runs `main` with them in a new network namespace. */
export async function runIsolated(defaults, help, main) {
  const flags = Object.entries({ ...COMMON, ...defaults });
  const strings = Object.fromEntries(flags.map(([name, value]) => [name, { type: "string", default: value }]));
  const options = parseArgs({ options: { ...strings, help: { type: "boolean" } } }).values;
  if (options.help) {
    console.log(`${help} --link is cable or wifi. The defaults:`);
    flags.forEach(([name, value]) => console.log(`  --${name} ${value}`));
  } else if (!process.env.SAGE_AIR_ISOLATED) {
    const env = { ...process.env, SAGE_AIR_ISOLATED: "1" };
    process.exitCode = spawnSync("unshare", ["--net", ...process.argv], { env, stdio: "inherit" }).status ?? 1;
  } else {
    await main(options);
  }
}

/** The value that this `share` of the numbers are at or below. */
export const percentile = (numbers, share) => [...numbers].sort((a, b) => a - b)[Math.ceil(share * numbers.length) - 1];

export class Room {
  folder = mkdtempSync(join(tmpdir(), "sage-air-"));
  children = [];
  /** The process that holds each device's namespace: the servers', and then the crowd's. */
  devices = [];

  /** Runs `use` with a room of so many servers, and then ends all its processes. */
  static async with(options, servers, use) {
    const room = new Room(options);
    try {
      await room.connect(servers);
      const result = await use(room);
      if (room.children.some(({ child }) => child.exitCode !== null)) throw new Error("a process has ended early");
      return result;
    } finally {
      room.children.forEach(({ child }) => child.kill("SIGKILL"));
      await Promise.all(room.children.map(({ ended }) => ended));
      rmSync(room.folder, { recursive: true });
    }
  }

  constructor(options) {
    this.options = options;
  }

  async connect(servers) {
    this.radio = this.start([this.options.radio, servers, this.options.link, this.options.busy]);
    while (!this.radio.length && this.children[0].child.exitCode === null) await pause(10);
    for (let device = 0; device <= servers; device++) {
      this.start(["unshare", "--net", "sleep", "infinity"]);
      const { pid } = this.children.at(-1).child;
      while (readlinkSync(`/proc/${pid}/ns/net`) === readlinkSync("/proc/self/ns/net")) await pause(10);
      this.devices.push(pid);
      const name = `radio${device}`;
      execFileSync("ip", ["link", "set", name, "netns", `${pid}`]);
      const commands = ["link set lo up", `address add 10.88.0.${device + 1}/16 dev ${name}`];
      commands.push(`link set ${name} up txqueuelen 10000`);
      if (device === servers) commands.push("route add local 10.88.128.0/17 dev lo");
      for (const command of commands) this.run(device, ["ip", ...command.split(" ")]);
    }
  }

  /** Starts a program, on a device if one is given. Returns the JSON lines that it prints, each with when it was `seen`. */
  start(words, device) {
    const [program, ...rest] = this.commandOn(device, words);
    const child = spawn(program, rest, { stdio: ["ignore", "pipe", "inherit"] });
    const lines = [];
    createInterface(child.stdout).on("line", (line) => lines.push({ seen: clock(), ...JSON.parse(line) }));
    this.children.push({ child, ended: once(child, "close") });
    return lines;
  }

  run(device, words) {
    const [program, ...rest] = this.commandOn(device, words);
    return execFileSync(program, rest).toString();
  }

  commandOn(device, words) {
    const enter = device === undefined ? [] : ["nsenter", "--net", "--target", this.devices.at(device)];
    return [...enter, ...words].map(String);
  }

  /** Hosts `app` on the first server, and has the others serve it. Returns the frames. */
  async startSage(app) {
    writeFileSync(join(this.folder, "app.toml"), app);
    const outputs = this.devices.slice(1).map((_, device) => {
      const role = device ? ["serve", "--peer", "10.88.0.1:7400"] : ["host", join(this.folder, "app.toml")];
      const addresses = ["--listen", `10.88.0.${device + 1}:7400`, "--http", `10.88.0.${device + 1}:8400`];
      const rest = ["--no-mdns", "--class", "high", "--state-dir", join(this.folder, `${device}`)];
      const logged = ["sh", "-c", 'exec "$@" 2>"$0"', join(this.folder, `${device}.log`)];
      return this.start([...logged, this.options.node, ...role, ...addresses, ...rest], device);
    });
    await pause(3000);
    return outputs[0];
  }

  /** Starts the crowd, with the flags of `phones.js`. */
  startPhones(flags) {
    const all = { origin: ORIGIN, arrive: this.options.arrive, stations: "10.88.128.0", ...flags };
    const words = Object.entries(all).flatMap(([name, value]) => [`--${name}`, value]);
    return this.start(["node", join(import.meta.dirname, "phones.js"), ...words], -1);
  }
}
