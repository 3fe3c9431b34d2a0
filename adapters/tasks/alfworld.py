"""ALFWorld's household games, played as text through TextWorld."""

import importlib.util
import json
import os
import re
import sys
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import msgspec
from anyio.abc import Process
from anyio.lowlevel import RunVar
from anyio.streams.buffered import BufferedByteReceiveStream

from ...core.errors import UsageError
from ...core.task import Episode, Suite, Unscorable
from ...events.tasks import Feedback, Opening
from ..files import read_text

INSTRUCTIONS = """\
You are in a house, in a text game, and have a task to carry out. You can hold one thing at a time.
After each turn you are told what happened and which commands are possible.
Reply with exactly one of those commands, and nothing else."""

TYPES = (
    "pick_and_place_simple",
    "look_at_obj_in_light",
    "pick_clean_then_place_in_recep",
    "pick_heat_then_place_in_recep",
    "pick_cool_then_place_in_recep",
    "pick_two_obj_and_place",
)
MOST_OPEN = 16
_PATIENCE = 300.0
_GOAL = re.compile(r'Your task is to: ([^"\n]+)')
_LABEL = re.compile(r"^(action|act|command)\W*:\W*")
_places = RunVar[anyio.Semaphore]("ALFWorld places")


class _Game(msgspec.Struct, frozen=True):
    pddl_domain: str
    pddl_problem: str
    grammar: str
    solvable: bool = True


class _State(msgspec.Struct, frozen=True):
    text: str
    commands: list[str]
    won: bool

    @property
    def observation(self) -> str:
        text = self.text.removeprefix("-= Welcome to TextWorld, ALFRED! =-").strip()
        return "\n".join([text, "", "Possible commands:", *self.commands])

    @property
    def grammar(self) -> str:
        return "root ::= " + " | ".join(map(json.dumps, self.commands))


class AlfworldTask(msgspec.Struct, frozen=True):
    id: str
    text: str
    domain: str
    path: Path
    max_steps: int

    @asynccontextmanager
    async def start(self) -> AsyncGenerator[Episode]:
        if (places := _places.get(None)) is None:
            _places.set(places := anyio.Semaphore(MOST_OPEN))
        # -P, or this folder's modules would shadow those of the same name.
        command = [
            sys.executable,
            "-P",
            "-W",
            "ignore",
            Path(__file__).with_name("alfworld_engine.py"),
            self.path,
        ]
        environment = {**os.environ, "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
        async with places:
            process = await anyio.open_process(command, env=environment, start_new_session=True)
            try:
                engine = _Engine(process)
                yield _AlfworldEpisode(engine, await engine.state_after(None), self.max_steps)
            finally:
                with suppress(ProcessLookupError):
                    process.kill()
                with anyio.CancelScope(shield=True):
                    await process.aclose()


class _Engine:
    def __init__(self, process: Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._commands, self._errors = process.stdin, process.stderr
        self._states = BufferedByteReceiveStream(process.stdout)

    async def state_after(self, command: str | None) -> _State:
        with anyio.move_on_after(_PATIENCE):
            try:
                if command is not None:
                    await self._commands.send(json.dumps(command).encode() + b"\n")
                return msgspec.json.decode(await self._states.receive_until(b"\n", 1 << 20), type=_State)
            except (anyio.IncompleteRead, anyio.BrokenResourceError, OSError) as error:
                said = b"".join([chunk async for chunk in self._errors]).decode(errors="replace")
                cause = said.strip().rpartition("\n")[2] or "it was killed"
                raise Unscorable(f"ALFWorld's engine ended: {cause}") from error
        raise Unscorable("ALFWorld's engine stopped answering.")


class _AlfworldEpisode:
    def __init__(self, engine: _Engine, state: _State, max_steps: int) -> None:
        self.opening = Opening(INSTRUCTIONS, state.observation, state.grammar)
        self._engine = engine
        self._state = state
        self._steps_left = max_steps

    async def step(self, reply: str) -> Feedback:
        self._steps_left -= 1
        command = read_command(reply, self._state.commands)
        state = self._state = await self._engine.state_after(command)
        if state.won or self._steps_left <= 0:
            return Feedback(command, state.text.strip(), reward=float(state.won))
        return Feedback(command, state.observation, grammar=state.grammar)


def read_command(reply: str, possible: list[str]) -> str:
    """The first line that is a possible command, or else the start of the last line, which will do nothing."""
    lines = [_LABEL.sub("", " ".join(line.lower().split()).strip(" >*`'\".-")) for line in reply.splitlines()]
    lines = [line for line in lines if line]
    return next((line for line in lines if line in possible), lines[-1][:200] if lines else "")


def alfworld_tasks(folder: Path, *, max_steps: int = 30) -> Suite:
    """The games under a folder. Blocking. A game's id is its folder's path from there."""
    if max_steps < 1:
        raise UsageError(f"max_steps must be at least 1, not {max_steps}.")
    if not all(map(importlib.util.find_spec, ("textworld", "fast_downward"))):
        raise UsageError(
            "ALFWorld needs afterplay's `alfworld` extra. In afterplay's folder, run `pip install '.[alfworld]'`."
        )
    folder = folder.expanduser().resolve()
    paths = sorted(folder.rglob("game.tw-pddl"))
    tasks = [task for path in paths if (task := _task(path, folder, max_steps))]
    if not tasks:
        raise UsageError(f"There is no solvable game.tw-pddl under {folder}.")
    caveat = (
        f"{len(paths) - len(tasks)} ALFWorld games are left out, because their files say they cannot be won."
    )
    return Suite("alfworld", tasks, caveats=[caveat] if len(tasks) < len(paths) else [])


def _task(path: Path, folder: Path, max_steps: int) -> AlfworldTask | None:
    try:
        game = msgspec.json.decode(read_text(path), type=_Game)
    except msgspec.MsgspecError as error:
        raise UsageError(f"{path} is not an ALFWorld game: {error}.") from error
    if not game.solvable:
        return None
    if (goal := _GOAL.search(game.grammar)) is None:
        raise UsageError(f"{path} is not an ALFWorld game: it states no task.")
    name = folder.name if path.parent == folder else path.parent.relative_to(folder).as_posix()
    kinds = (part.partition("-")[0] for part in reversed(path.parts))
    return AlfworldTask(
        name, goal[1], next((kind for kind in kinds if kind in TYPES), "other"), path, max_steps
    )
