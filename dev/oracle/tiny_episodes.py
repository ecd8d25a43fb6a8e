"""Short household episodes of our own: the tests' data, and the tiny tokenizers' text."""

import itertools
import random
from typing import Any

Row = dict[str, Any]

OBJECTS = ["egg", "mug", "pan", "cup", "bowl"]
PLACES = ["shelf", "table", "desk"]
APPLIANCES = {"heat": "oven", "cool": "fridge", "clean": "sink"}
KINDS = ["heat", "put", "cool", "clean"]
SYSTEM = "You help in a house. Think, then give one action in tags."


def play(kind: str, thing: str, place: str, rng: random.Random) -> tuple[str, list[str]]:
    """Return a task, and the room's text followed by actions and their results."""
    source = f"{rng.choice([p for p in PLACES if p != place])} {rng.randint(1, 12)}"
    turns = []
    if rng.random() < 0.5:
        turns += [f"You see a {source}.", f"go to {source}"]
    turns += [f"The {thing} is on {source}.", f"take {thing}", f"You hold the {thing}."]
    if kind == "put":
        task = f"put the {thing} on the {place}."
    else:
        task = f"{kind} the {thing} and put it on the {place}."
        appliance = APPLIANCES[kind]
        if rng.random() < 0.5:
            turns += [f"go to {appliance} 1", f"You are at {appliance} 1."]
        turns += [f"{kind} {thing} with {appliance} 1", f"You {kind} the {thing}."]
    return task, [*turns, f"put {thing} on {place} 1"]


def conversation(task: str, turns: list[str]) -> list[dict[str, str]]:
    """Return the turns as messages, the first of which states the task."""
    texts = [f"{turns[0]}\nYour task is to: {task}", *turns[1:]]
    roles = itertools.cycle(["user", "assistant"])
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


def episodes() -> list[Row]:
    """Return 40 episodes with distinct tasks; a swap is a task of another kind."""
    rng = random.Random(0)
    goals = list(itertools.product(OBJECTS, PLACES))
    rng.shuffle(goals)
    rows: list[Row] = []
    for thing, place in goals[:10]:
        for kind in KINDS:
            task, turns = play(kind, thing, place, rng)
            rows.append({"messages": conversation(task, turns), "task": task, "task_type": kind})
    rng.shuffle(rows)
    for i, row in enumerate(rows):
        later = rows[i + 1 :] + rows[:i]
        row["swap"] = next(r["task"] for r in later if r["task_type"] != row["task_type"])
    return rows


def reasoning_episodes() -> list[Row]:
    """Return 4 episodes with a system prompt, reasoning, marked actions and recurring tasks."""
    rng = random.Random(1)
    rows: list[Row] = []
    for i, kind in enumerate(KINDS):
        task, turns = play(kind, OBJECTS[i], PLACES[i % len(PLACES)], rng)
        turns = turns[-6:]
        for step in range(1, len(turns), 2):
            action = turns[step]
            thought = f"<think>\nI should {action.split()[0]} now.\n</think>\n\n"
            # Row 0 restates its task at every step and row 2 at its first.
            restates = i == 0 or (i == 2 and step == 1)
            opening = f"Task: {task}\n" if restates else ""
            turns[step] = f"{opening}{thought}<action>{action}</action>"
        if i in (1, 2):
            turns[2] += f" A note says: {task} Go on."
        messages = [{"role": "system", "content": SYSTEM}, *conversation(task, turns)]
        rows.append({"messages": messages, "task": task, "task_type": kind})
    for row, other in zip(rows, rows[1:] + rows[:1], strict=True):
        row["swap"] = other["task"]
    return rows
