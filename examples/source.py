"""Plays Pong: holds left and right in turn, and follows the show through a takeover. Needs `pip install websockets`.

    python3 source.py 127.0.0.1:8400
"""

import json
import secrets
import sys
import time

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

# The same id makes this the same source at every node.
JOIN = {"join": "pong", "id": secrets.token_hex(16), "heartbeat": True}
SILENCE_SECONDS = 3
# A value lasts only for its TTL, so it is sent again and again.
RENEW_SECONDS = 0.2


def play(address: str, addresses: set[str]) -> None:
    """Plays at one node until it refuses or falls silent, and adds the nodes that it names to `addresses`."""
    with connect(f"ws://{address}/play", open_timeout=SILENCE_SECONDS, close_timeout=0) as link:
        link.send(json.dumps(JOIN))
        heard_at = time.monotonic()
        while time.monotonic() - heard_at < SILENCE_SECONDS:
            try:
                reply = json.loads(link.recv(timeout=RENEW_SECONDS))
            except TimeoutError:
                reply = {}
            else:
                heard_at = time.monotonic()
            if "error" in reply:
                print(f"{address}: {reply['error']['message']}", flush=True)
                return
            if "joined" in reply:
                addresses.update(reply["joined"]["servers"])
                print(f"{address}: joined; nodes: {' '.join(sorted(addresses))}", flush=True)
            link.send(json.dumps({"action": "move", "value": "left" if time.monotonic() % 4 < 2 else "right"}))


if len(sys.argv) != 2:
    sys.exit(__doc__)
known = {sys.argv[1]}
while True:
    for node in list(known):
        try:
            play(node, known)
        except (OSError, WebSocketException) as error:
            print(f"{node}: {error}", flush=True)
    time.sleep(0.5)
