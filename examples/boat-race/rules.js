import { Game } from "/sage.js";
import { draw } from "./draw.js";

const newRace = () => ({ metres: {}, winner: null, pause: 25 });
let race;

function step(frame) {
  if (race.winner) {
    race.pause -= 1;
    if (race.pause === 0) race = newRace();
    return;
  }
  for (const [team, { population, actions }] of Object.entries(frame.groups)) {
    const strokes = (actions.row?.value ?? 0) / Math.max(1, population);
    const metres = (race.metres[team] ?? 0) + strokes + (actions.boost ? 10 : 0);
    race.metres[team] = Math.min(100, metres);
    if (metres >= 100) race.winner = team;
  }
}

new Game({
  save: () => race,
  load: (saved) => (race = saved ?? newRace()),
  step,
  onFrame: (frame) => draw(race, frame),
});
