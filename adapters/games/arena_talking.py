"""TextArena's other games with talk."""

import re
from typing import ClassVar

from ...core.game import Turn
from .arena_match import ArenaMatch
from .replies import TALK_GRAMMAR

_PASS = "[pass]"


class BargainingMatch(ArenaMatch):
    """Every action may come with talk."""

    talk = True


class NewRecruitMatch(BargainingMatch):
    syntax = re.compile(r"\[(accept|reject)\]|\[propose\]\s*((?:[a-e] ?){7}[a-e])", re.ASCII | re.IGNORECASE)
    no_action = "Give [Accept], [Reject], or [Propose] and eight letters from A to E."

    def _turn(self, seat: int, observation: str) -> Turn:
        answers = ("[Accept]", "[Reject]") if self.game_state["current_proposal"] else ()
        choices = [*(f'"{answer}"' for answer in answers), '"[Propose] " [A-E]{8}']
        moves = (*answers, *(f"[Propose] {letter * 8}" for letter in "ACE"))
        return Turn(seat, observation, moves, self._grammar(f"action ::= {' | '.join(choices)}\n"))

    def _spell(self, found: re.Match[str]) -> str:
        return f"[{found[1].title()}]" if found[1] else f"[Propose] {found[2].replace(' ', '').upper()}"


class _ConversationMatch(ArenaMatch):
    """Turns of nothing but talk, whose action is always `[pass]`, come before silent decisions."""

    talk = True
    decisions: ClassVar[tuple[str, ...]] = ()

    def _may_talk(self) -> bool:
        return self.game_state["phase"] == "conversation"

    def _turn(self, seat: int, observation: str) -> Turn:
        if self._may_talk():
            return Turn(seat, observation, (_PASS,), f'root ::= say "{_PASS}"\n{TALK_GRAMMAR}')
        return Turn(seat, observation, self.decisions) if self.decisions else super()._turn(seat, observation)

    def _action_in(self, text: str) -> str:
        return _PASS if self._may_talk() else super()._action_in(text)

    def _spell(self, found: re.Match[str]) -> str:
        return f"[{found[1].title()}]"

    def _submission(self, seat: int, action: str, talk: str | None) -> str:
        return (talk or "(says nothing)") if self._may_talk() else action

    def _pass_on(self, seat: int, talk: str) -> None:
        """The game has done it."""


class PrisonersDilemmaMatch(_ConversationMatch):
    syntax = re.compile(r"\[\s*(cooperate|defect)\s*\]", re.ASCII | re.IGNORECASE)
    no_action = "Give [Cooperate] or [Defect]."
    decisions = ("[Cooperate]", "[Defect]")
    caveats = ("The higher total wins, so always defecting cannot lose.",)

    def _turn(self, seat: int, observation: str) -> Turn:
        env, state, turn = self.env, self.game_state, super()._turn(seat, observation)
        rules = (
            f"Prisoner's dilemma. Both cooperate: {env.cooperate_reward} each. Both defect: "
            f"{env.mutual_defect_reward} each. Else the defector gets {env.defect_reward} and the other "
            f"{env.sucker_reward}. The higher total after {env.num_rounds} rounds wins."
        )
        scores, talking = state["scores"], self._may_talk()
        brief = f"Round {state['round']}. Points: you {scores[seat]}, opponent {scores[1 - seat]}. " + (
            "Talk now." if talking else "Decide now."
        )
        situation = None if talking else f"deciding round {state['round']}"
        return Turn(seat, observation, turn.moves, turn.grammar, rules, self._brief(seat, brief), situation)


class StagHuntMatch(_ConversationMatch):
    syntax = re.compile(r"\[\s*(stag|hare)\s*\]", re.ASCII | re.IGNORECASE)
    no_action = "Give [Stag] or [Hare]."
    decisions = ("[Stag]", "[Hare]")


class TruthAndDeceptionMatch(_ConversationMatch):
    syntax = re.compile(r"\[\s*(fact [12])\s*\]", re.ASCII | re.IGNORECASE)
    no_action = "Give [Fact 1] or [Fact 2]."
    decisions = ("[Fact 1]", "[Fact 2]")

    def _may_talk(self) -> bool:
        return self.env.state.turn < self.env.state.max_turns - 1


_BID = r"\[bid\s+(?:on\s+)?(?:item\s+)?(\d{1,9})\s*:\s*(\d{1,9})\]"


class BlindAuctionMatch(_ConversationMatch):
    """All of a player's bids are one move, so the action is the last unbroken run of them."""

    syntax = re.compile(rf"(?:{_BID}[\s,]*)+", re.ASCII | re.IGNORECASE)
    no_action = "Give your bids together, as [Bid on Item 0: 150] [Bid on Item 2: 200]."

    def _turn(self, seat: int, observation: str) -> Turn:
        if self._may_talk():
            return super()._turn(seat, observation)
        items = range(self.env.num_items)
        numbers = " | ".join(f'"{item}"' for item in items)
        grammar = (
            f'root ::= bid (" " bid){{0,2}}\nbid ::= "[Bid on Item " ({numbers}) ": " [1-9] [0-9]? "]"\n'
        )
        return Turn(seat, observation, tuple(f"[Bid on Item {item}: 50]" for item in items), grammar)

    def _spell(self, found: re.Match[str]) -> str:
        bids = re.findall(_BID, found[0], re.IGNORECASE)
        return " ".join(f"[Bid on Item {int(item)}: {int(amount)}]" for item, amount in bids)
