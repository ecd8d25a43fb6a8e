"""Replays walks in the official ALFWorld engine, and reports its times and every state.

main.go runs this, with a JSON list of {"file", "commands"} on standard input.
"""

import json
import sys
import time
from typing import Any

import textworld
from alfworld.agents.environment.alfred_tw_env import AlfredDemangler


def describe(state: Any) -> dict[str, Any]:
    return {
        "observation": state.feedback,
        "admissible": state["admissible_commands"],
        "won": state["won"],
    }


def main() -> None:
    # The bare engine: without the gym, batch and expert wrappers, which only add time.
    infos = textworld.EnvInfos(won=True, admissible_commands=True)
    walks = json.load(sys.stdin)
    env = textworld.start(walks[0]["file"], infos, wrappers=[AlfredDemangler(shuffle=False)])
    env.reset()  # warm up

    loading = stepping = 0.0
    states = []
    for walk in walks:
        start = time.perf_counter()
        env.load(walk["file"])
        state = env.reset()
        loading += time.perf_counter() - start
        states.append(describe(state))
        for command in walk["commands"]:
            start = time.perf_counter()
            state, _, _ = env.step(command)
            stepping += time.perf_counter() - start
            states.append(describe(state))
    json.dump({"loading": loading, "stepping": stepping, "states": states}, sys.stdout)


if __name__ == "__main__":
    main()
