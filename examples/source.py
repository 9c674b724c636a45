"""Plays Pong: holds left and right in turn. Needs `pip install websockets`.

    python3 source.py 127.0.0.1:8400
"""

import json
import secrets
import sys
import time

from websockets.sync.client import connect

with connect(f"ws://{sys.argv[1]}/play", max_queue=None) as link:
    link.send(json.dumps({"join": "pong", "id": secrets.token_hex(16)}))
    reply = json.loads(link.recv())
    if "error" in reply:
        sys.exit(reply["error"]["message"])
    while True:
        side = "left" if time.monotonic() % 4 < 2 else "right"
        # A value lasts only for its TTL, so it is sent again each period.
        link.send(json.dumps({"action": "move", "value": side}))
        time.sleep(reply["joined"]["period_ms"] / 1000)
