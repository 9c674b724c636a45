export function draw(race, frame) {
  Object.entries(frame.groups).forEach(([team, group], index) => {
    const lane = document.body.children[index] ?? document.body.appendChild(document.createElement("section"));
    const boost = group.quorums?.boost;
    const progress = boost ? `${boost.pressed} of ${boost.needed} for a boost` : "";
    lane.textContent = race.winner === team ? `${team} wins!` : `${team}: ${progress}`;
    lane.style.color = team;
    lane.style.setProperty("--metres", race.metres[team] ?? 0);
  });
}
