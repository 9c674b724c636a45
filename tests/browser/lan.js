// Other devices on the browser's network. `tests/real/browser.rs` makes a namespace for each.

import { execFileSync } from "node:child_process";
import { program } from "./support.js";

class Device {
  constructor(ip, namespace) {
    Object.assign(this, { ip, namespace });
  }

  command = (...words) => [program("nsenter"), `--net=${this.namespace}`, ...words];

  /** Loses every packet from these devices, until the next call. */
  ignore(others) {
    this.#filter(others.map(({ ip }) => `ip saddr ${ip} drop;`).join(" "), "");
  }

  /** Loses every packet in and out, as a laptop does whose lid is shut. No connection is reset. */
  unplug = () => this.#filter("drop;", "drop;");
  plugIn = () => this.#filter("", "");

  #filter(input, output) {
    const chain = (hook, rules) => `chain ${hook} { type filter hook ${hook} priority 0; ${rules} };`;
    const table = `table inet cable { ${chain("input", input)} ${chain("output", output)} }`;
    const [path, ...args] = this.command("nft", `flush ruleset; ${table}`);
    execFileSync(path, args);
  }
}

export const devices = process.env.SAGE_DEVICES.split(" ").map((entry) => new Device(...entry.split("=")));
