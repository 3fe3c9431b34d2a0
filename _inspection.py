"""Read what a log holds. No actor runs, so this works on any run, live or closed, from any version."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict

from .adapters.context_file import ContextFile
from .core.errors import AfterplayError, CheckFailed, Damaged, UsageError
from .core.options import refuse_unknown
from .core.summary import Divergence, Entry, Listing, Summary, Tokens, Verified
from .events.base import EVENT_TYPES, Record
from .events.calls import CallAnswered
from .events.memo import LearningStarted
from .events.operations import SessionEnded
from .events.runs import EpisodeEnded, EpisodeVoided
from .projections.memo import Learned, teaches
from .projections.spend import Spend
from .storage import verification
from .storage.home import PathLike, find_log, logs_in
from .storage.lock import is_written
from .storage.reader import Reader, open_reader


def list_runs(home: PathLike | None = None) -> list[Listing]:
    """The runs in a home folder, oldest first."""
    found: list[Listing] = []
    for path in logs_in(home):
        try:
            with open_reader(path) as reader:
                found.append(_listing(reader))
        except AfterplayError as error:
            found.append(Listing(run=path.stem, path=str(path), status="unreadable", reason=str(error)))
    return sorted(found, key=lambda listing: listing.started or "")


def _listing(reader: Reader) -> Listing:
    running = is_written(reader.path)
    started, finished = reader.ends()
    reason = None
    if not finished and not running:
        last = next(reader.records(after=reader.seq - 1)).event
        reason = last.reason if isinstance(last, SessionEnded) else "Its process ended without warning."
    return Listing(
        run=reader.path.stem,
        path=str(reader.path),
        status="finished" if finished else "running" if running else "stopped",
        job=started.job,
        subject=started.subject,
        model=started.models[0],
        started=iso_time(reader.origin()[0]),
        events=reader.seq,
        result=finished.result if finished else None,
        reason=reason,
    )


def iso_time(microseconds: int) -> str:
    return datetime.fromtimestamp(microseconds / 1e6, UTC).isoformat(timespec="microseconds")


def summarize(run: PathLike, *, home: PathLike | None = None) -> Summary:
    """A run's status, spend, digest and result."""
    with open_reader(find_log(run, home)) as reader:
        spend = spend_of(reader)
        return Summary(
            **asdict(_listing(reader)),
            seed=reader.ends()[0].seed,
            digest=reader.digest(),
            head=reader.head,
            episodes=reader.count(EpisodeEnded),
            voided=reader.count(EpisodeVoided),
            calls=spend.calls,
            attempts=spend.attempts,
            tokens=Tokens(spend.input, spend.output),
            cost=None if spend.cost is None else round(spend.cost, 8),
        )


def spend_of(reader: Reader) -> Spend:
    spend = Spend()
    for record in reader.records(types=[kind.__name__ for kind in Spend.EVENTS], texts=False):
        spend.apply(record.event)
    return spend


def verify(run: PathLike, *, head: str | None = None, home: PathLike | None = None) -> Verified:
    """Check the hash chain and every text. `head`, a hash kept from earlier, also shows a cut or forged log."""
    path = find_log(run, home)
    try:
        with open_reader(path) as reader:
            verification.verify(reader, None if head is None else head.strip().lower())
            reader.ends()
            return Verified(
                run=path.stem, intact=True, events=reader.seq, head=reader.head, digest=reader.digest()
            )
    except Damaged as damage:
        return Verified(run=path.stem, intact=False, damage=divergence_of(damage))


def divergence_of(failure: CheckFailed) -> Divergence:
    return Divergence(failure.stream, failure.version, str(failure))


def read_events(
    run: PathLike,
    *,
    types: Collection[str] = (),
    stream: str | None = None,
    after: int = 0,
    home: PathLike | None = None,
) -> Iterator[Record]:
    """The committed events after the `seq` `after`, with their texts. `stream` includes those below it."""
    refuse_unknown(types, EVENT_TYPES, "a type of event")
    with open_reader(find_log(run, home)) as reader:
        yield from reader.records(types=types, stream=stream and stream.rstrip("/"), after=after)


def read_memory(run: PathLike, *, repeat: int = 1, home: PathLike | None = None) -> list[Entry]:
    """What a run has learned so far: its best prompt, its insights and its situation notes."""
    learned = _learned(find_log(run, home), repeat)
    best = learned.best()
    shown = best.context.insights
    # A candidate keeps the wording that it was rated with, even if the bank has since moved on.
    others = [insight for insight in learned.bank.entries.values() if insight not in shown]
    return [
        Entry(best.candidate, "prompt", best.context.prompt, True),
        *(Entry(insight.id, insight.kind, insight.text, insight in shown) for insight in (*shown, *others)),
        *(Entry(note.id, "note", f"{note.situation}: {note.action}", True) for note in best.context.notes),
    ]


def export_context(run: PathLike, *, repeat: int = 1, home: PathLike | None = None) -> dict[str, Any]:
    """What a run has learned so far, as a context file holds it. Pass it as `context`, or save it as JSON."""
    learned = _learned(find_log(run, home), repeat)
    exported = ContextFile.of(learned.best().context, learned.bank.entries.values())
    return msgspec.json.decode(msgspec.json.encode(exported))


def _learned(path: Path, repeat: int) -> Learned:
    with open_reader(path) as reader:
        started, _ = reader.ends()
        if not isinstance(started, LearningStarted):
            raise UsageError(f"{path.stem} is a run of `{started.job}`, which learns nothing.")
        if not 1 <= repeat <= started.settings.repeats:
            raise UsageError(f"{path.stem} has no repeat {repeat}: it has {started.settings.repeats}.")
        learned = Learned(started)
        for record in reader.records(types=EVENT_TYPES.keys() - {CallAnswered.__name__}):
            if teaches(record.stream, repeat):
                learned.apply(record.stream, record.event)
        return learned


def rebuild(path: Path) -> None:
    """Fold every projection of a run from its events."""
    with open_reader(path) as reader:
        spend_of(reader)
        started, _ = reader.ends()
    for repeat in range(started.settings.repeats if isinstance(started, LearningStarted) else 0):
        _learned(path, repeat + 1)
