# The boat race: its rules and its picture.
extends Control

const BOAT = [
	Vector2(90, 0), Vector2(144, 65), Vector2(180, 65), Vector2(144, 100),
	Vector2(27, 100), Vector2(0, 65), Vector2(90, 65),
]
const FINISH = 1230
const TEXT_SCALE = 3

var groups := {}
# Where each boat is drawn. It glides to its place, since frames come only five times a second.
var drawn_metres := {}


func _on_stepped(frame: Dictionary) -> void:
	groups = frame.groups
	$Show.state = _step($Show.state)


func _step(race) -> Dictionary:
	if race == null or race.pause == 0:
		return {"metres": {}, "winner": null, "pause": 25}
	if race.winner:
		race.pause -= 1
		return race
	for team in groups:
		var actions: Dictionary = groups[team].actions
		var strokes: float = actions.get("row", {}).get("value", 0) / max(1, groups[team].population)
		var metres: float = race.metres.get(team, 0) + strokes + (10 if actions.has("boost") else 0)
		race.metres[team] = min(100, metres)
		if metres >= 100:
			race.winner = team
	return race


func _process(seconds: float) -> void:
	if $Show.state == null:
		return
	for team in groups:
		var metres: float = $Show.state.metres.get(team, 0)
		drawn_metres[team] = lerp(drawn_metres.get(team, metres), metres, min(1, 8 * seconds))
	update()


func _draw() -> void:
	draw_line(Vector2(FINISH, 0), Vector2(FINISH, 720), Color.white, 10)
	var top := 50
	for team in drawn_metres:
		if groups.has(team):
			_draw_lane(team, top)
			top += 220


func _draw_lane(team: String, top: int) -> void:
	var color := ColorN(team)
	var boost = groups[team].get("quorums", {}).get("boost")
	var words: String = "%s: %d of %d for a boost" % [team, boost.pressed, boost.needed] if boost else team
	if $Show.state != null and $Show.state.winner == team:
		words = "%s wins!" % team
	draw_set_transform(Vector2(50, top + 30), 0, Vector2.ONE * TEXT_SCALE)
	draw_string(get_font("font"), Vector2.ZERO, words, color)
	draw_set_transform(Vector2(50 + 10 * drawn_metres[team], top + 50), 0, Vector2.ONE)
	draw_colored_polygon(BOAT, color)
