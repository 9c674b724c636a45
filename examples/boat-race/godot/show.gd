# Keeps a game's state in a Sage show, and follows the show through a takeover.
# Start Godot with --link= and the projector link that the host prints.
extends Node

# A frame has come while this program runs the game. Move `state` on.
signal stepped(frame)

const SAVE_SECONDS = 0.1
const RETRY_SECONDS = 0.5
const TIMEOUT_SECONDS = 2

export var app := ""

# The game's state: anything that JSON can hold, or null for a new game. Each turn starts with the show's.
var state = null

# The token for each node that has the show, by its address.
var _tokens := {}
# The last thing that was printed about each node.
var _said := {}
var _frames: WebSocketClient = null
var _http := HTTPRequest.new()


func _ready() -> void:
	_http.timeout = TIMEOUT_SECONDS
	add_child(_http)
	for argument in OS.get_cmdline_args():
		if argument.begins_with("--link=") and "#cue=" in argument:
			_tokens[argument.split("/")[2]] = argument.split("#cue=")[1]
	if _tokens.empty():
		printerr("give --link= and the projector link that the host prints, with its #cue=")
		get_tree().quit(2)
		return
	while true:
		for address in _tokens.keys():
			yield(_take_turn(address), "completed")
		yield(get_tree().create_timer(RETRY_SECONDS), "timeout")


func _process(_seconds: float) -> void:
	if _frames:
		_frames.poll()


# Claims the game at one node, and saves it there until that node fails or refuses.
func _take_turn(address: String):
	if not yield(_find_standby(address), "completed"):
		return
	var query := "?app=" + app.percent_encode()
	var game := "/desk/game%s&runner=%s" % [query, Crypto.new().generate_random_bytes(8).hex_encode()]
	var claim = yield(_ask(address, HTTPClient.METHOD_POST, game), "completed")
	if claim == null:
		return
	state = claim.game
	_say(address, "running the game")
	_frames = WebSocketClient.new()
	_frames.connect("data_received", self, "_on_data")
	_frames.connect_to_url("ws://%s/frames%s" % [address, query])
	while _frames.get_connection_status() != WebSocketClient.CONNECTION_DISCONNECTED:
		if yield(_ask(address, HTTPClient.METHOD_POST, game, to_json(state)), "completed") == null:
			break
		if not yield(_find_standby(address), "completed"):
			break
		yield(get_tree().create_timer(SAVE_SECONDS), "timeout")
	_frames = null


# Notes where the show can go on, and says whether the node has answered.
func _find_standby(address: String):
	var others = yield(_ask(address, HTTPClient.METHOD_GET, "/desk/others"), "completed")
	if others == null:
		return false
	for other in others:
		_tokens[other.address] = other.token if other.get("token") else _tokens[address]
	return true


func _on_data() -> void:
	emit_signal("stepped", parse_json(_frames.get_peer(1).get_packet().get_string_from_utf8()))


# The node's answer, or null if it refuses or is silent.
func _ask(address: String, method: int, path: String, body := ""):
	var headers := ["Authorization: Bearer " + _tokens[address]]
	if _http.request("http://" + address + path, headers, true, method, body) != OK:
		# A caller can only wait for a function that has yielded.
		yield(get_tree(), "idle_frame")
		_say(address, "no answer")
		return null
	var answer: Array = yield(_http, "request_completed")
	var text: String = answer[3].get_string_from_utf8()
	if answer[1] == HTTPClient.RESPONSE_OK:
		return parse_json(text)
	if answer[1] == HTTPClient.RESPONSE_CONFLICT:
		_say(address, "another runner has the game")
	else:
		_say(address, text.strip_edges() if text else "no answer")
	return null


func _say(address: String, news: String) -> void:
	if _said.get(address) != news:
		printerr(address, ": ", news)
	_said[address] = news
