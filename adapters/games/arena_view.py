"""What one seat of a TextArena game has been told."""

from typing import Any

from .arena_environment import GAME, Message


class View:
    """Every message, in TextArena's default layout. It grows by appending, where theirs starts over."""

    def __init__(self, names: dict[int, str]) -> None:
        self._names = names
        self.transcript = ""

    def receive(self, messages: list[Message]) -> None:
        for sender, text, _ in messages:
            name = "GAME" if sender == GAME else self._names.get(sender, f"Player {sender}")
            self.transcript += f"\n[{name}] {text}"

    def observation(self) -> str:
        return self.transcript


class FilteredView(View):
    """The layout of a wrapper that leaves out what players submit, and complaints, which we put back."""

    def __init__(self, names: dict[int, str], seat: int, wrapper: Any, kinds: Any) -> None:
        super().__init__(names)
        self._seat = seat
        self._wrapper = wrapper
        self._kinds = kinds
        self._unread: list[Message] = []

    def receive(self, messages: list[Message]) -> None:
        kinds = self._kinds
        shown = [
            (sender, text, kinds.GAME_MESSAGE if kind is kinds.GAME_ADMIN else kind)
            for sender, text, kind in messages
            if kind is not kinds.PLAYER_ACTION or sender == self._seat
        ]
        super().receive(shown)
        self._unread += shown

    def observation(self) -> str:
        unread, self._unread = self._unread, []
        return self._wrapper.observation(self._seat, unread)
