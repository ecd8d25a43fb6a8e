"""WebShop as an OpenEnv server, with 30% of its categories held out. Run it in WebShop's folder."""

import functools
import hashlib
import random
import re
import sys
import uuid
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from heed_servers.common import SPLITS, Session, Splits, Task, View, arguments, serve

HELD_OUT_CATEGORIES = 0.3
SEEN_PRODUCTS = 0.1

SYSTEM = (
    "You are shopping in a web shop, one command at a time. Buy the product that the instruction "
    "describes, with the options that it asks for. The commands are search[keywords], and "
    "click[text] for a button, a product's code or an option on the page. click[Buy Now] buys."
)

# WebShop takes these for its developers' commands: random products, or all those with an
# attribute (which raises), of a department, or of a category (which goes round the search).
DEVELOPER_SEARCH = re.compile(r"search\[<[racq]>", re.IGNORECASE)


class ShopSession(Session):
    # All sessions share one shop, which was not written for threads.
    REQUIRES_SINGLE_THREAD_EXECUTOR = True

    def __init__(self, splits: Splits, first: Any) -> None:
        super().__init__(splits)
        self._first = first
        self._browser: Any = None

    def begin(self, task: Task, expert: bool) -> View:
        self.close()
        # The shop files a visit under its goal's number, which a group's episodes have in common.
        self._browser = type(self._first)(
            observation_mode="text", server=self._first.server, session_prefix=uuid.uuid4().hex
        )
        self._forget_visit()  # that which the constructor began
        text, _ = self._browser.reset(session=task.number)
        return View(text=text, system=SYSTEM)

    def act(self, command: str) -> tuple[View, float]:
        if DEVELOPER_SEARCH.match(command):
            return View(text=self._browser.observation), 0.0
        text, score, done, _ = self._browser.step(command)
        return View(text=text, done=done), score

    def close(self) -> None:
        if self._browser is not None:
            self._forget_visit()
            self._browser = None

    def _forget_visit(self) -> None:
        self._first.server.user_sessions.pop(self._browser.session, None)


def fixed_share(names: Iterable[str], share: float) -> set[str]:
    """Gives that share of the distinct names: those whose SHA-256 comes first."""
    ranked = sorted(set(names), key=lambda name: hashlib.sha256(name.encode()).digest())
    return set(ranked[: round(share * len(ranked))])


def split_goals(goals: Sequence[Mapping[str, Any]]) -> Splits:
    held_out = fixed_share((goal["query"] for goal in goals), HELD_OUT_CATEGORIES)
    # By product, since the goals of one product differ in little but a colour or a size.
    seen = fixed_share((g["asin"] for g in goals if g["query"] not in held_out), SEEN_PRODUCTS)
    splits: dict[str, list[Task]] = {name: [] for name in SPLITS}
    for number, goal in enumerate(goals):
        split = (
            "unseen" if goal["query"] in held_out else "seen" if goal["asin"] in seen else "train"
        )
        splits[split].append(Task(goal["instruction_text"].strip(), goal["category"], number))
    return splits


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument(
        "--products",
        choices=["100", "1000", "100000", "all"],
        default="1000",
        help="how many products to load, and so which of WebShop's search indexes",
    )
    parser.add_argument(
        "--human-goals", action="store_true", help="people's instructions, not generated ones"
    )
    args = parser.parse_args()
    if not Path("web_agent_site").is_dir():
        parser.error(
            f"{Path.cwd()} has no web_agent_site: run this in your clone of princeton-nlp/WebShop, "
            "or give heed openenv.directory=PATH"
        )
    sys.path.insert(0, str(Path.cwd()))
    from web_agent_site.envs import WebAgentTextEnv

    random.seed(0)  # WebShop draws its prices, and the goals' price limits, as it loads
    first = WebAgentTextEnv(
        observation_mode="text",
        num_products=None if args.products == "all" else int(args.products),
        human_goals=args.human_goals,
    )
    session = functools.partial(ShopSession, split_goals(first.server.goals), first)
    serve("webshop", session, View, args)


if __name__ == "__main__":
    main()
