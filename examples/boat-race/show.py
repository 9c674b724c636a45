"""Runs a game's rules in a Sage show, and follows the show through a takeover."""

import json
import secrets
import time
from collections.abc import Callable
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import Request, urlopen

said: dict[str, str] = {}


def say(address: str, news: str) -> None:
    if said.get(address) != news:
        print(f"{address}: {news}", flush=True)
    said[address] = news


def run(link: str, app: str, step: Callable) -> None:
    url = urlsplit(link)
    tokens = {url.netloc: url.fragment.removeprefix("cue=")}
    while True:
        for address in list(tokens):
            try:
                take_turn(address, tokens, quote(app), step)
            except HTTPError as refusal:
                say(address, "another runner has the game" if refusal.code == 409 else refusal.read().decode().strip())
            except (OSError, HTTPException) as error:
                say(address, str(error))
        time.sleep(0.5)


def take_turn(address: str, tokens: dict[str, str], app: str, step: Callable) -> None:
    def ask(path: str, body: bytes | None = None):
        request = Request(f"http://{address}{path}", body, {"Authorization": f"Bearer {tokens[address]}"})
        return urlopen(request, timeout=2)

    def find_standby() -> None:
        for other in json.load(ask("/desk/others")):
            tokens[other["address"]] = other.get("token") or tokens[address]

    find_standby()
    game = f"/desk/game?app={app}&runner={secrets.token_hex(8)}"
    state = json.load(ask(game, b""))["game"]
    say(address, "running the game")
    with ask(f"/frames?app={app}") as frames:
        for line in frames:
            state = step(state, json.loads(line))
            ask(game, json.dumps(state).encode()).close()
            find_standby()
