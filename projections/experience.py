"""What the training games add up to: replay priorities, and payoffs per state and move."""

from ..core.memo.counts import Counts
from ..core.memo.games import Played
from ..core.memo.replay_buffer import ReplayBuffer
from ..events.base import Event
from ..events.games import GameEnded, GameScheduled, MovePlayed
from ..events.memo import TournamentClosed
from ..events.runs import EpisodeVoided


class Experience:
    """Games count when their tournament closes, in schedule order, whatever order they were played in."""

    def __init__(self, buffer_size: int) -> None:
        self.buffer = ReplayBuffer(buffer_size)
        self.counts = Counts()
        self._open: dict[str, tuple[GameScheduled, list[Event]]] = {}

    def apply(self, stream: str, event: Event) -> None:
        if isinstance(event, MovePlayed | GameEnded | EpisodeVoided):
            self._open[stream][1].append(event)
        elif isinstance(event, GameScheduled):
            self._open[event.game] = event, []
        elif isinstance(event, TournamentClosed):
            for scheduled, events in self._open.values():
                game = Played.of(scheduled, events)
                self.buffer.add(game)
                self.counts.add(game)
            self._open.clear()
