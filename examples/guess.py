"""Guess a number: an environment for heed. Copy it, and change reset and step."""

import random
import re
import sys
from typing import Any

import uvicorn
from openenv.core.env_server import Action, Environment, Observation, State, create_app


class Say(Action):
    text: str  # the model's command


class See(Observation):
    text: str  # what the model is shown
    task: str = ""  # the part of it that heed tags, and swaps, as the task


class Guess(Environment):
    SUPPORTS_CONCURRENT_SESSIONS = True  # each episode in play gets its own Guess
    state = State()

    def reset(self, seed: int = 0, **_: Any) -> See:
        rng = random.Random(seed)  # one seed, one game: GRPO compares episodes of the same game
        low = rng.randrange(90)
        self.secret = rng.randint(low, low + 9)
        task = f"Guess my number, from {low} to {low + 9}."
        return See(text=f"{task} Reply with a number only.", task=task)

    def step(self, action: Say, **_: Any) -> See:
        guess = re.search(r"\d+", action.text)
        if not guess:  # a model may write anything: answer it, and don't raise
            return See(text="Reply with a number only.")
        if int(guess[0]) == self.secret:
            return See(text="Right.", reward=1.0, done=True)
        return See(text="Higher." if int(guess[0]) < self.secret else "Lower.")


if __name__ == "__main__":
    app = create_app(Guess, Say, See, max_concurrent_envs=32)
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
