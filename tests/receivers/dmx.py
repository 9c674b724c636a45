"""Prints the first channels of each DMX packet of universe 7, as read by libraries that Sage does not use."""

import json
import time

import sacn
from stupidArtnet import StupidArtnetServer


def show(**fields):
    print(json.dumps(fields) + "\n", end="", flush=True)


receiver = sacn.sACNreceiver()
receiver.register_listener(
    "universe", lambda packet: show(sacn=packet.dmxData[:6], source=packet.sourceName, priority=packet.priority), universe=7
)
receiver.register_listener("availability", lambda universe, changed: show(universe=changed))
receiver.start()
receiver.join_multicast(7)

artnet = StupidArtnetServer()
artnet.register_listener(7, callback_function=lambda slots: show(artnet=slots[:6]))
show(ready=True)
time.sleep(600)
