"""The settings that decide what a run does. A log states every one of them, and they enter its digest.

The defaults are the paper's. A setting added later must default to what runs did without it.
"""

from typing import Annotated, Literal

import msgspec

Positive = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Count = Annotated[int, msgspec.Meta(ge=0, le=1_000_000)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Weight = Annotated[float, msgspec.Meta(ge=0, le=100)]
Temperature = Annotated[float, msgspec.Meta(ge=0, le=2)]


class Sampling(msgspec.Struct, frozen=True, kw_only=True):
    max_tokens: Positive
    temperature: Temperature = 1.0
    top_p: Share | None = None


class PlaySettings(msgspec.Struct, frozen=True, kw_only=True):
    """How games are played and a context is evaluated."""

    preset: str
    model: str
    opponents: tuple[str, ...]
    sampling: dict[str, Sampling]
    eval_games: Count = 50
    repeats: Annotated[int, msgspec.Meta(ge=1, le=100)] = 1
    view: Literal["full", "brief"] = "full"
    list_moves: bool = False
    max_moves: Positive = 1000


class MemoSettings(PlaySettings, frozen=True, kw_only=True):
    reflect_model: str
    reflect_temperature: Temperature | None = None

    generations: Positive = 5
    population: Positive = 8
    games: Positive = 50

    tournament: bool = True
    rank: Literal["trueskill", "win-rate"] = "trueskill"
    kappa: Weight = 1.0
    keep_share: Share = 0.25

    memory: bool = True
    reflect_games: Count = 20
    reflect_states: Count = 10
    state_count: Positive = 4
    reflection_insights: Positive = 3
    transcript_chars: Annotated[int, msgspec.Meta(ge=200)] = 24_000
    insight_chars: Positive = 400
    bank_size: Positive = 64
    merge_batch: Positive = 20
    max_removals: Count = 3

    pi: Share = 0.75
    rewrite_share: Share = 0.0
    crossover_share: Share = 0.0
    draw: Literal["sample", "partition", "single"] = "sample"
    context_insights: Positive = 8
    prompt_growth: Positive = 1200

    replay: bool = True
    buffer_size: Positive = 100_000
    alpha: Weight = 0.6
    beta: Share = 0.4

    notes: bool = False
    note_count: Positive = 2


Policy = Literal["romerl", "memrl", "memp", "rag", "none"]
Cosine = Annotated[float, msgspec.Meta(ge=-1, le=1)]


class MemorySettings(msgspec.Struct, frozen=True, kw_only=True):
    """How episodes are remembered and recalled, by `learn tasks` and by a live memory."""

    embed_model: str
    related: Cosine
    same: Cosine

    policy: Policy = "romerl"
    omega: Share = 0.5
    alpha: Share = 0.3
    initial_q: Share = 0.5
    success: Share = 0.5
    top_k: Annotated[int, msgspec.Meta(ge=1, le=100)] = 2
    neighbours: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 8
    share: bool = True
    words: Share = 0.0
    ucb: Weight = 0.0
    pac: bool = True
    ncc: bool = True
    failures: bool | Literal["telling"] = True

    budget: Count = 1500
    lesson_chars: Positive = 800
    capacity: Annotated[int, msgspec.Meta(ge=1, le=2**40)] = 100_000


class TaskSettings(MemorySettings, frozen=True, kw_only=True):
    preset: str
    model: str
    reflect_model: str
    judge_model: str
    sampling: dict[str, Sampling]

    epochs: Count = 10
    batch: Positive = 32
    revisit: bool = True
    distil: bool = True
    examples: Literal["text", "turns"] = "text"
    noise: Share = 0.0
    test_temperature: Temperature = 0.0
    max_steps: Positive | None = None
    train_limit: Positive | None = None
    test_limit: Positive | None = None
    repeats: Annotated[int, msgspec.Meta(ge=1, le=100)] = 1
