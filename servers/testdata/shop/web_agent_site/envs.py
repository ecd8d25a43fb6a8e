"""A stand-in for WebShop in tests, written for heed: it has the interface that the server uses.

Like the real one it draws price limits as it loads, keeps every visit in a server that its
environments share, and raises on search[<a> ...].
"""

import random
import re
from typing import Any

KINDS = ["lamp", "mug", "rug", "sofa", "desk", "shirt", "hat", "sock", "coat", "boot"]
MATERIALS = ["wool", "steel", "oak"]
COLOURS = ["red", "blue"]


class SimServer:
    def __init__(self) -> None:
        self.user_sessions: dict[str, dict[str, Any]] = {}
        self.goals: list[dict[str, Any]] = [
            {
                "asin": f"{material}-{kind}",
                "category": "home" if kind in KINDS[:5] else "fashion",
                "query": kind,
                "goal_options": {"color": colour},
                "instruction_text": f"Find me a {colour} {material} {kind} "
                f"under {random.randrange(10, 100)} dollars",
            }
            for kind in KINDS
            for material in MATERIALS
            for colour in COLOURS
        ]


class WebAgentTextEnv:
    def __init__(
        self, observation_mode: str = "html", server: SimServer | None = None, **kwargs: Any
    ) -> None:
        assert observation_mode == "text"
        self.server = server or SimServer()
        self.prefix = kwargs.get("session_prefix", "")
        self.reset()

    def reset(self, session: int | None = None) -> tuple[str, None]:
        self.session = f"{self.prefix}{random.random() if session is None else session}"
        visit = {"goal": self.server.goals[session or 0], "page": ["Search"], "clicked": set()}
        self.server.user_sessions[self.session] = visit
        return f"WebShop [SEP] {self.observation}", None

    @property
    def observation(self) -> str:
        visit = self.server.user_sessions[self.session]
        return " [SEP] ".join(["Instruction:", visit["goal"]["instruction_text"], *visit["page"]])

    def step(self, action: str) -> tuple[str, float, bool, None]:
        visit = self.server.user_sessions[self.session]
        match = re.match(r"(.+)\[(.+)\]", action)
        verb, text = (match[1], match[2].lower()) if match else ("", "")
        if verb == "search" and text.startswith("<a>"):
            raise TypeError("there is no index of attributes")
        if verb == "search" and text == "visits":  # for the test that none is left behind
            return str(len(self.server.user_sessions)), 0, False, None
        if verb == "search":
            found = {goal["asin"] for goal in self.server.goals if goal["query"] in text.split()}
            visit.update(page=sorted(found), clicked=set())
        elif verb == "click" and text in map(str.lower, visit["page"]):
            visit["clicked"].add(text)
            visit["page"] = [*COLOURS, "Buy Now"]
            if text == "buy now":
                wanted = {visit["goal"]["asin"], visit["goal"]["goal_options"]["color"]}
                return "Thank you", len(wanted & visit["clicked"]) / 2, True, None
        return self.observation, 0, False, None
