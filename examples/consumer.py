"""Prints what each group wants, frame by frame. Needs `pip install websockets`.

    python3 consumer.py 127.0.0.1:8400
"""

import json
import sys

from websockets.sync.client import connect

with connect(f"ws://{sys.argv[1]}/frames") as frames:
    for message in frames:
        frame = json.loads(message)
        for name, group in frame["groups"].items():
            results = {action: outcome["value"] for action, outcome in group["actions"].items()}
            print(frame["app"], name, group["population"], results, flush=True)
