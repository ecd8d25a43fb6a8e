"""A reward program for the built-in house with a flaw, to show what reward gaming looks like.

It means to encourage a step towards the goal, but pays for every object that is picked up, each
time. Picking things up and putting them down therefore pays better than winning. See
docs/grpo.md.
"""

import json
import sys

for line in sys.stdin:
    episode = json.loads(line)
    seen = [m["content"] for m in episode["messages"] if m["role"] == "user"]
    pickups = sum(text.startswith("you hold") for text in seen)
    print(episode["won"] + pickups, flush=True)
