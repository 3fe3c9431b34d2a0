"""The candidates, their ratings and the pool."""

from ..events.base import Event
from ..events.memo import CandidateProposed, PoolChanged, Rated, RatingsReset


class Ratings:
    def __init__(self) -> None:
        self.candidates: dict[str, CandidateProposed] = {}
        self.rated: dict[str, Rated] = {}
        self.pool: list[CandidateProposed] = []
        """Best first."""

    def apply(self, event: Event) -> None:
        match event:
            case CandidateProposed():
                self.candidates[event.id] = event
            case Rated():
                self.rated[event.candidate] = event
            case RatingsReset():
                self.rated.clear()
            case PoolChanged():
                self.pool = [self.candidates[member] for member in event.pool]
            case _:
                pass
