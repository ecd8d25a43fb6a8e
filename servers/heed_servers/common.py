"""What the servers share: the wire format, the task list, rewards and the command line."""

import argparse
import functools
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import uvicorn
from openenv.core.env_server import Action, Environment, Observation, State, create_app

# To train on; new tasks of the trained kinds; tasks of the held-out kinds.
SPLITS = ("train", "seen", "unseen")


class Command(Action):
    text: str


class View(Observation):
    """An observation, under heed's default field names. Only the first has a task and a system."""

    text: str
    won: bool = False
    task: str | None = None
    task_type: str | None = None
    system: str | None = None


@dataclass(frozen=True)
class Task:
    text: str  # word for word as the observations have it
    type: str
    number: int  # the engine's own: a variation or a goal


Splits = Mapping[str, Sequence[Task]]


class Session(Environment):
    """One connection's episodes. OpenEnv also makes one for each HTTP request: keep that cheap."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, splits: Splits) -> None:
        super().__init__()
        self._splits = splits
        self._playing = False
        self._paid = 0.0
        self._state = State()

    @abstractmethod
    def begin(self, task: Task, expert: bool) -> View:
        """Starts an episode."""

    @abstractmethod
    def act(self, command: str) -> tuple[View, float]:
        """Takes a step, and gives the episode's score so far, from 0 to 1."""

    def reset(
        self,
        seed: int | None = None,
        episode_id: str | None = None,
        split: str = "train",
        index: int | None = None,
        expert: bool = False,
    ) -> View:
        self._playing = False
        if index is None:
            index = (seed or 0) % max(self.num_tasks(split), 1)
        task = self._task(split, index)
        view = self.begin(task, expert)
        view.task, view.task_type = task.text, task.type
        self._playing, self._paid, self._state = True, 0.0, State(episode_id=episode_id)
        return view

    def step(self, action: Command) -> View:
        if not self._playing:
            raise RuntimeError("no episode is under way: reset first")
        self._playing = False  # for good, if the engine fails
        view, score = self.act(action.text)
        # Multiples of 2**-52 add and subtract exactly, so equal scores give equal returns by any
        # path, and rounding cannot pass for an advantage.
        score = (score + 1.0) - 1.0
        view.reward, view.won = score - self._paid, score == 1.0
        self._playing, self._paid = not view.done, score
        self._state.step_count += 1
        return view

    @property
    def state(self) -> State:
        return self._state

    def list_splits(self) -> list[dict[str, str]]:
        return [{"name": s, "type": "train" if s == "train" else "test"} for s in self._splits]

    def num_tasks(self, split: str) -> int:
        return len(self._split(split))

    def get_task(self, split: str, index: int) -> dict[str, Any]:
        task = self._task(split, index)
        return {"task": task.text, "task_type": task.type, "number": task.number}

    def list_tasks(self, split: str) -> list[dict[str, Any]]:
        return [self.get_task(split, i) for i in range(self.num_tasks(split))]

    # OpenEnv answers an IndexError with status 400.
    def _split(self, split: str) -> Sequence[Task]:
        if split not in self._splits:
            raise IndexError(f"no split {split!r}: there are {', '.join(self._splits)}")
        return self._splits[split]

    def _task(self, split: str, index: int) -> Task:
        tasks = self._split(split)
        if not 0 <= index < len(tasks):
            raise IndexError(f"no task {index} in split {split!r}, which has {len(tasks)}")
        return tasks[index]


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    parser.add_argument("--port", type=int, default=8000, help="the port to listen on")
    parser.add_argument("--sessions", type=positive, default=64, help="the most connections")
    return parser


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return number


def serve(
    name: str, session: functools.partial[Any], view: type[View], args: argparse.Namespace
) -> None:
    app = create_app(session, Command, view, env_name=name, max_concurrent_envs=args.sessions)
    uvicorn.run(app, host=args.host, port=args.port, log_level="warning")
