"""ScienceWorld as an OpenEnv server, with ten of its thirty task types held out."""

import functools
import os
import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from py4j.protocol import Py4JError
from scienceworld import ScienceWorldEnv

from heed_servers.common import SPLITS, Session, Splits, Task, View, arguments, serve

# The last type of each topic, as in RLVMR (arXiv 2507.22844), whose split the paper follows.
HELD_OUT = {
    "change-the-state-of-matter-of",
    "chemistry-mix-paint-tertiary-color",
    "find-plant",
    "grow-plant",
    "identify-life-stages-2",
    "inclined-plane-friction-unnamed-surfaces",
    "lifespan-longest-lived-then-shortest-lived",
    "measure-melting-point-unknown-substance",
    "mendelian-genetics-unknown-plant",
    "test-conductivity-of-unknown-substances",
}

JAVA_OPTIONS = (
    "-Xmx256m",
    "-XX:+UseSerialGC",
    "-XX:+ExitOnOutOfMemoryError",
    # The simulator walks sets of objects in the order of their identity hashes, which differ from
    # load to load. With a constant hash, the episodes of a group see the same world.
    "-XX:+UnlockExperimentalVMOptions",
    "-XX:hashCode=2",
)

LEAD_IN = "Your task is to "

SYSTEM = (
    "You carry out a science task in a simulated house, one command at a time. "
    "Focusing on the wrong object fails the task. The commands, where OBJ is an object or a room: "
    "look around, look at OBJ, look in OBJ, inventory, go to OBJ, open OBJ, close OBJ, "
    "pick up OBJ, put down OBJ, move OBJ to OBJ, pour OBJ into OBJ, dunk OBJ into OBJ, mix OBJ, "
    "activate OBJ, deactivate OBJ, connect OBJ to OBJ, disconnect OBJ, use OBJ on OBJ, read OBJ, "
    "eat OBJ, flush OBJ, focus on OBJ, wait, wait1."
)


class GuidedView(View):
    expert: str | None = None  # the gold path's next action, while the episode keeps to it


def stop(simulator: ScienceWorldEnv) -> None:
    jvm = simulator._gateway.java_process
    jvm.kill()
    jvm.wait()


class Simulators:
    """Lends simulators, each a JVM, and starts one only when none is idle.

    A JVM ends when its standard input closes, so none outlives the server, however that dies.
    """

    def __init__(self) -> None:
        self._idle: deque[ScienceWorldEnv] = deque()

    def take(self) -> ScienceWorldEnv:
        with suppress(IndexError):
            while True:
                simulator = self._idle.pop()
                try:
                    simulator.get_possible_simplifications()  # does it still answer?
                    return simulator
                except Py4JError:
                    stop(simulator)
        return ScienceWorldEnv()

    def give_back(self, simulator: ScienceWorldEnv) -> None:
        self._idle.append(simulator)


class ScienceSession(Session):
    def __init__(self, splits: Splits, simulators: Simulators, simplifications: str) -> None:
        super().__init__(splits)
        self._simulators = simulators
        self._simplifications = simplifications
        self._held: ScienceWorldEnv | None = None
        self._gold: list[str] = []

    # Both go to the Java side directly: the package's own reset and step also list the thousands
    # of valid actions, and end an episode at 100 moves.
    def begin(self, task: Task, expert: bool) -> View:
        self.close()
        with self._simulator() as simulator:
            simulator.load(task.type, task.number, self._simplifications, generateGoldPath=expert)
            self._gold = simulator.get_gold_action_sequence() if expert else []
            room = simulator.server.step("look around")
        text = f"{LEAD_IN}{task.text}\n{room.rstrip()}"
        return GuidedView(text=text, system=SYSTEM, expert=next(iter(self._gold), None))

    def act(self, command: str) -> tuple[View, float]:
        with self._simulator() as simulator:
            text = simulator.server.step(command)
            percent = round(100 * simulator.server.getScore())  # -100 once the task has failed
            done = simulator.server.getCompleted() or percent < 0
        self._gold = self._gold[1:] if self._gold[:1] == [command] and not done else []
        view = GuidedView(text=text.rstrip(), done=done, expert=next(iter(self._gold), None))
        return view, max(percent, 0) / 100

    def close(self) -> None:
        if self._held is not None:
            self._simulators.give_back(self._held)
            self._held = None

    @contextmanager
    def _simulator(self) -> Iterator[ScienceWorldEnv]:
        """Gives this session's simulator, and stops it if it fails, since its state is unknown."""
        if self._held is None:
            self._held = self._simulators.take()
        try:
            yield self._held
        except Py4JError as error:
            # A Java exception's text is fetched from its JVM, so that must still be there.
            message = f"ScienceWorld's simulator failed: {error}"
            stop(self._held)
            self._held = None
            raise RuntimeError(message) from None


def read_splits(simulator: ScienceWorldEnv) -> Splits:
    splits: dict[str, list[Task]] = {name: [] for name in SPLITS}
    # The task maker words a task without building its world, which for all would take minutes.
    jvm = simulator._gateway.jvm
    maker = jvm.scienceworld.tasks.TaskMaker1()
    random = getattr(getattr(jvm.scala.util, "Random$"), "MODULE$")
    for name in simulator.task_names:
        simulator.load(name)
        test = simulator.get_variations_test()
        variations = {"train": simulator.get_variations_train(), "seen": test}
        kind = maker.getTask(name).get()
        for split, numbers in ({"unseen": test} if name in HELD_OUT else variations).items():
            for number in numbers:
                random.setSeed(number)  # as a load does; it orders the inclined planes' names
                text = kind.setupGoals(number).description()
                splits[split].append(Task(text.removeprefix(LEAD_IN).strip(), name, number))
    return splits


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument(
        "--simplifications", default="", help="ScienceWorld's own, such as openDoors,teleportAction"
    )
    args = parser.parse_args()
    if shutil.which("java") is None:
        parser.error("ScienceWorld needs Java, and there is no java on the PATH: install Java 17")
    # The user's options come last, and so prevail.
    options = (*JAVA_OPTIONS, os.environ.get("JAVA_TOOL_OPTIONS", ""))
    os.environ["JAVA_TOOL_OPTIONS"] = " ".join(options)

    simulators = Simulators()
    first = simulators.take()
    try:
        first.load("power-component", 0, args.simplifications)  # the task that refuses the most
    except ValueError as error:
        parser.error(f"--simplifications: {error}")
    splits = read_splits(first)
    simulators.give_back(first)
    session = functools.partial(ScienceSession, splits, simulators, args.simplifications)
    serve("scienceworld", session, GuidedView, args)


if __name__ == "__main__":
    main()
