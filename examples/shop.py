"""Total a bill: an environment with tools, and with an expert for `heed collect`."""

import random
import sys
from typing import Any

import uvicorn
from openenv.core.env_server import Action, Environment, Observation, State, create_app

ITEMS = ["apple", "bread", "cheese", "milk", "rice", "tea"]


def tool(name: str, description: str, argument: str, kind: str) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {argument: {"type": kind}}}
    return {"name": name, "description": description, "parameters": parameters}


TOOLS = [
    tool("price", "Look up the price of an item.", "item", "string"),
    tool("pay", "Pay the bill. You have one try.", "amount", "integer"),
]


class Call(Action):
    calls: list[dict[str, Any]]  # each has a name and arguments


class See(Observation):
    task: str = ""
    system: str = ""
    tools: list[dict[str, Any]] = []
    results: list[str] = []  # one for each call
    expert: list[dict[str, Any]] = []  # the right calls now; the model never sees them


class Shop(Environment):
    SUPPORTS_CONCURRENT_SESSIONS = True
    state = State()

    def reset(self, seed: int = 0, **_: Any) -> See:
        rng = random.Random(seed)
        self.prices = {item: rng.randint(1, 9) for item in ITEMS}
        basket = rng.sample(ITEMS, 2)
        self.total = sum(self.prices[item] for item in basket)
        return See(
            system="You are at a shop. Look prices up before you pay.",
            task=f"Pay for {basket[0]} and {basket[1]}.",
            tools=TOOLS,
            expert=[{"name": "price", "arguments": {"item": item}} for item in basket],
        )

    def step(self, action: Call, **_: Any) -> See:
        results = []
        for call in action.calls:  # heed checks the names, but the arguments may be anything
            if call["name"] == "pay":
                right = call["arguments"].get("amount") == self.total
                results.append("Thank you." if right else "That is the wrong amount.")
                return See(results=results, reward=right, done=True)
            item = str(call["arguments"].get("item"))
            results.append(str(self.prices.get(item, f"We sell {', '.join(ITEMS)}.")))
        return See(results=results, expert=[{"name": "pay", "arguments": {"amount": self.total}}])


if __name__ == "__main__":
    app = create_app(Shop, Call, See, max_concurrent_envs=32)
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
