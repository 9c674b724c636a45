// What the harness and the engines share.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";

// The timeout only turns a hang into a failure.
export const TIMEOUT_MS = 30_000;

export async function eventually(check, what = check, timeoutMs = TIMEOUT_MS) {
  for (const start = Date.now(); Date.now() - start < timeoutMs; await pause(15)) {
    const seen = await check();
    if (seen) return seen;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** The path of the first of these programs that is installed. */
export function program(...names) {
  const paths = names.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  const found = paths.find(existsSync);
  if (!found) throw new Error(`${names.join(" or ")} is not on PATH`);
  return found;
}
