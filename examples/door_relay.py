"""Unlocks a door for three seconds whenever an enrolled finger touches its reader.

    python door_relay.py main /sys/class/leds/door/brightness

The relay is any file that switches on a written 1 or 0, such as a GPIO line declared as an LED.
This program needs only the listen right.
"""

import signal
import sys
import time
from pathlib import Path

from fpd.client import Client

UNLOCKED_S = 3

reader, relay = sys.argv[1], Path(sys.argv[2])
signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the door is locked on the way out
relay.write_text("0")

with Client() as client:
    for match in client.matches(reader):  # never a stale or replayed match, nor a suspended person
        try:
            relay.write_text("1")
            print(f"unlocked for {match.person!r}", flush=True)
            time.sleep(UNLOCKED_S)
        finally:
            relay.write_text("0")
