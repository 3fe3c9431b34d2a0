"""The options that several commands share. Each has the name of its setting, and None means not given."""

import tomllib
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from .. import UsageError

Load = Annotated[
    str | None, Parameter(help="The run's game, as `module:name`, if this user did not make the run.")
]
Run = Annotated[str, Parameter(help="The name of a run, a unique prefix of it, or the path to its file.")]
Repeat = Annotated[int, Parameter(help="Which repeat, of a run with several.")]


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Place:
    home: str | None = None
    """The folder of logs. Default: $AFTERPLAY_HOME, or ./.afterplay."""
    json: bool = False
    """Print one JSON document on stdout, and nothing else."""


@Parameter(name="*", group="Running")
@dataclass(frozen=True, kw_only=True)
class Running:
    base_url: str | None = None
    """Any server with a chat-completions endpoint. Its key, if any, is $AFTERPLAY_API_KEY."""
    concurrency: int | None = None
    """The most calls in flight."""
    max_calls: int | None = None
    """Stop after this many requests, over the run's whole life."""
    max_cost: float | None = None
    """Stop before spending more US dollars than this, over the run's whole life. Default: 10."""
    config: str | None = None
    """A TOML file of settings."""
    set: list[str] | None = None
    """Any setting, as KEY=VALUE. Repeatable."""
    verbose: bool = False
    """Print every failed attempt on stderr."""


@Parameter(name="*", group="Play")
@dataclass(frozen=True, kw_only=True)
class Play:
    model: str | None = None
    """`local` (the default), `local:FILE.gguf`, `openai:NAME`, `openrouter:NAME`, `anthropic:NAME`,
    `gemini:NAME`, `ollama:NAME`, or a NAME at --base-url."""
    preset: str | None = None
    """`quick` (the default on the embedded model), `standard` (on others) or `paper`."""
    opponents: Annotated[list[str] | None, Parameter(name="--opponent")] = None
    """Whom to evaluate against: a model, `random`, or `self`. Repeatable."""
    eval_games: int | None = None
    """Held-out games for each opponent and each side of the comparison."""
    context: str | None = None
    """A context file: the JSON that `export` writes, or one insight a line."""
    repeats: int | None = None
    """Independent repeats, under one cap. Gives their relative standard error."""
    seed: int | None = None
    """Default: 0."""
    run_id: str | None = None
    """The run's name."""


@Parameter(name="*", group="Learning")
@dataclass(frozen=True, kw_only=True)
class Learning:
    reflect_model: str | None = None
    """The model that reflects, curates and proposes. Default: --model."""
    generations: int | None = None
    """Rounds of play, reflection and selection."""
    population: int | None = None
    """Candidates in each generation."""
    games: int | None = None
    """Games for each candidate and generation."""
    rank: str | None = None
    """`trueskill` (the default; for non-commercial use only) or `win-rate`."""
    tournament: Annotated[bool | None, Parameter(negative="--no-tournament")] = None
    """Let candidates compete. Without it, one context takes the whole budget."""
    memory: Annotated[bool | None, Parameter(negative="--no-memory")] = None
    """Reflect, and keep a bank of insights."""
    replay: Annotated[bool | None, Parameter(negative="--no-replay")] = None
    """Start some games from rarely seen openings."""
    notes: Annotated[bool | None, Parameter(negative="--no-notes")] = None
    """Tell the player the best-supported move in its situation."""


def settings(place: Place, running: Running, *groups: Play | Learning) -> dict[str, Any]:
    """The keyword arguments of the Python call."""
    given = {key: value for group in (place, running, *groups) for key, value in asdict(group).items()}
    assignments = dict(map(_assignment, running.set or ()))
    flags = {k: v for k, v in given.items() if v is not None and k not in ("json", "set", "verbose")}
    return assignments | flags


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"--set takes KEY=VALUE, not {text!r}.")
    try:
        return key.strip().replace("-", "_"), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip().replace("-", "_"), value
