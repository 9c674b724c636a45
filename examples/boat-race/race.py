import sys

import show


def step(race: dict | None, frame: dict) -> dict:
    if race is None or race["pause"] == 0:
        return {"metres": {}, "winner": None, "pause": 25}
    if race["winner"]:
        race["pause"] -= 1
        return race
    for team, group in frame["groups"].items():
        actions = group["actions"]
        strokes = actions.get("row", {}).get("value", 0) / max(1, group["population"])
        metres = race["metres"].get(team, 0) + strokes + (10 if "boost" in actions else 0)
        race["metres"][team] = min(100, metres)
        if metres >= 100:
            race["winner"] = team
    return race


if len(sys.argv) != 2 or "#cue=" not in sys.argv[1]:
    sys.exit("give the projector link that the host prints, with its #cue=")
show.run(sys.argv[1], "race", step)
