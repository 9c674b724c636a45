// What the tests of the desk share: an operator's hands, and a small audience.

import { open, phone } from "./harness.js";

export const LUNCH = `name = "poll"
period_ms = 50
[[action]]
name = "lunch"
kind = "ballot"
label = "Lunch?"
choices = ["Soup", "Piza", "Salad"]`;

export const QUIZ = `name = "quiz"
period_ms = 50
scene = [
  { label = "Welcome" },
  { question = "One?", choices = ["Yes", "No"], correct = "Yes" },
  { question = "Two?", choices = ["Yes", "No"], correct = "No" },
  { question = "Three?", choices = ["Yes", "No"], correct = "No" },
  { leaderboard = true },
]`;

export const ON_A_PHONE = { viewport: { width: 360, height: 640 }, phone: true };

/** Opens a host's desk. `desk.commands()` gives the names of the commands that it has sent. */
export async function openDesk(t, host, options = { viewport: { width: 1280, height: 800 } }) {
  const [, link] = await host.waitForLog(/desk is at (\S+)/);
  const desk = await open(t, link, options);
  await desk.waitForText("playing");
  await desk.evaluate(() => {
    const realFetch = fetch;
    window.commands = [];
    window.polls = 0;
    window.fetch = (url, request) => {
      if (request?.method === "POST") window.commands.push(url.match(/desk\/(\w+)/)[1]);
      if (url.includes("/desk/state")) window.polls++;
      return realFetch(url, request);
    };
  });
  desk.commands = () => desk.evaluate(() => window.commands);
  return desk;
}

export const buttonIn = (scope, name) => scope.getByRole("button", { name, exact: true });

/** A new phone that has voted. */
export async function voter(t, host, choice) {
  const page = await phone(t, host.url);
  await page.button(choice).tap();
  await page.waitForText("Your vote is counted");
  return page;
}

/** A new phone that has chosen a nickname. */
export async function player(t, host, nickname) {
  const page = await phone(t, host.url);
  await page.getByLabel("Your nickname").fill(nickname);
  await page.button("Save").tap();
  await page.waitForText(nickname);
  return page;
}

/** The votes for each choice of `LUNCH`, as "2,0,1". */
export const lunchTally = (frame) => Object.values(frame.groups.all.actions.lunch.tally).join();

/** Does `work` while the page's clock stands still, so that all in it is one instant however slow the machine is. */
export async function inAnInstant(page, work) {
  await page.evaluate(() => {
    const now = performance.now();
    const timeStamp = Object.getOwnPropertyDescriptor(Event.prototype, "timeStamp");
    performance.now = () => now;
    Object.defineProperty(Event.prototype, "timeStamp", { get: () => now, configurable: true });
    window.startClock = () => {
      delete performance.now;
      Object.defineProperty(Event.prototype, "timeStamp", timeStamp);
    };
  });
  await work();
  await page.evaluate(() => window.startClock());
}
