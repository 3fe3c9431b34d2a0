"""Tasks and their episodes."""

from .base import Text, Value


class Opening(Value, frozen=True):
    """What the model is first shown."""

    instructions: Text
    """The system message: the same for all tasks of a kind, so that it can be cached."""
    observation: Text
    """The first user message: the task itself."""
    grammar: Text | None = None
    """GBNF that the embedded model's reply is held to."""


class Judgement(Value, frozen=True):
    """An answer for the judge model to grade."""

    question: Text
    reference: Text
    answer: Text


class Feedback(Value, frozen=True):
    """What one reply did."""

    action: Text
    """The part of the reply that counted, written as a reply that would count the same. Memories show it."""
    observation: Text = ""
    """The next user message. It never gives away the answer."""
    reward: float | None = None
    """From 0 to 1, when the episode is over. 0.5 or more is a success."""
    judge: Judgement | None = None
    """In place of `reward`, when the episode is over and a model must grade it."""
    grammar: Text | None = None
