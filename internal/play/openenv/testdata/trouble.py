"""Real OpenEnv servers in one process, for the integration test: each lies under its own path."""

import os
import signal
import sys
import time
from typing import Any

import uvicorn
from fastapi import FastAPI
from fastmcp import FastMCP
from openenv.core.env_server import Action, Environment, Observation, State, create_app
from openenv.core.env_server.mcp_environment import MCPEnvironment
from openenv.core.env_server.mcp_types import CallToolAction, CallToolObservation
from pydantic import Field, field_validator, model_validator
from pydantic_core import PydanticCustomError


class Say(Action):
    command: str = Field(max_length=12)

    @field_validator("command")
    @classmethod
    def on_foot(cls, command: str) -> str:
        if command == "fly":
            raise ValueError("no flying")
        return command

    @model_validator(mode="after")
    def on_land(self) -> "Say":
        assert self.command != "swim"
        if self.command == "dig":
            raise PydanticCustomError("illegal", "no digging")
        return self


class See(Observation):
    screen: str
    task: str = ""


class Walk(Environment):
    """Seed n is won by n % 3 + 1 steps of "go". Other commands make trouble."""

    SUPPORTS_CONCURRENT_SESSIONS = True
    state = State()

    def list_splits(self) -> list[str]:
        return ["train", "far away"]

    def list_tasks(self, split: str) -> list[dict[str, str]]:
        return [{"task": f"walk {i}", "task_type": split} for i in range(3)]

    def reset(self, seed: int = 0) -> See:
        self.left = seed % 3 + 1
        return See(screen="Go on.", task=f"walk {seed}")

    def step(self, action: Say) -> Any:
        self.left -= 1
        see = See(screen="Go on.", reward=0.5, done=self.left == 0)
        match action.command:
            case "dawdle":
                time.sleep(0.2)
            case "sleep":
                time.sleep(3)
            case "raise":
                raise RuntimeError("boom")
            case "none":
                return None
            case "bad field":
                return See(screen=None)
            case "bad reward":
                return see.model_copy(update={"reward": "high"})
            case "kill":
                os.kill(os.getpid(), signal.SIGKILL)
        return see


class Sums(MCPEnvironment):
    """OpenEnv's own kind of tools."""

    state = State()

    def __init__(self) -> None:
        def add(a: int, b: int) -> int:
            """Add two numbers."""
            return a + b

        super().__init__(FastMCP("sums", tools=[add]))

    def reset(self) -> Observation:
        return Observation(metadata={"message": "Add 2 and 3."})

    async def step_async(self, action: Action) -> Observation:
        see = await super().step_async(action)
        if getattr(getattr(see, "result", None), "data", None) == 5:
            see.reward = 1
        return see

    def _step_impl(self, action: Action) -> Observation:
        raise NotImplementedError


app = FastAPI()
app.mount("/one", create_app(Walk, Say, See))
app.mount("/sums", create_app(Sums, CallToolAction, CallToolObservation))
app.mount("/", create_app(Walk, Say, See, max_concurrent_envs=5))
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
