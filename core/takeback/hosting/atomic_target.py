"""The protocol for a tree that can check, write and read back a whole call in one step.

Its questions and answers are plain JSON, so that they can travel to another process as they are.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict

from takeback.hosting.target import HostedTree, Located, Question, Survey, Tree, question_about


class Step(TypedDict):
    kind: Literal["set", "insert", "remove", "move", "method"]
    id: str
    values: NotRequired[dict[str, Any]]
    unset: NotRequired[list[str]]
    parent: NotRequired[str | None]
    index: NotRequired[int | None]
    """None, or one past the end, means last."""
    tree: NotRequired[Tree]
    token: NotRequired[str | None]
    """What a removed subtree is kept under, as in `Target.remove` and `Target.insert`."""
    expect: NotRequired[dict[str, Any]]
    """What a set must find in its properties, or the tree that a remove must find."""
    method: NotRequired[str]
    args: NotRequired[list[Any]]


class Outcome(TypedDict, total=False):
    """What one step found and left."""

    before: dict[str, Any]
    after: dict[str, Any]
    """A set's properties, where they are present."""
    tree: Tree
    """The subtree that was inserted or removed."""
    index: int
    oldIndex: int


class Batch(TypedDict):
    steps: list[Step]
    question: Question
    """To be answered just before the first step."""
    ifUnchanged: bool
    """Do nothing unless that answer is the same as the latest `survey`'s."""
    note: dict[str, str]
    """The host's own. It is kept with the batch."""


class Applied(TypedDict):
    outcomes: list[Outcome]
    found: NotRequired[Survey]
    """The answer to the batch's question. It may be left out under `ifUnchanged`."""


class Stranded(TypedDict):
    """A batch that could not be taken back."""

    steps: list[Step]
    outcomes: list[Outcome]
    found: Survey


class Plan(TypedDict):
    steps: list[Step]
    result: NotRequired[Any]
    """What a method that these steps stand for would have returned."""


class AtomicTarget(HostedTree):
    """Subclass this in place of `Target`. Its host keeps no intent in Redis: the tree itself
    remembers its latest batch. Several calls of `call_method` may be running at once."""

    @abstractmethod
    async def survey(self, question: Question) -> Survey:
        """Answer from one moment of the tree."""

    @abstractmethod
    async def apply(self, batch: Batch) -> Applied | None:
        """All steps or none. None says that something was not as expected, and nothing changed.

        An exception refuses the call, and must leave the tree as it was too.
        """

    @abstractmethod
    async def latest_note(self) -> dict[str, str] | None:
        """That of the latest batch, unless it has been taken back. Asked after `resume`."""

    @abstractmethod
    async def take_back(self) -> Stranded | None:
        """Undo the latest batch. If anything that it wrote has changed since, return it instead."""

    async def plan(self, steps: Sequence[Step]) -> Sequence[Plan | None]:
        """For each step of a new call, the steps that say in full what it does, or None.

        So a method becomes undoable, and a side effect part of the transaction. If a planned step
        does not find what it `expect`s, the call is planned again.
        """
        return [None] * len(steps)

    def may_plan(self, step: Step) -> bool:
        """Whether `plan` is worth asking about a call with this step."""
        return False

    async def locate(self, wanted: Mapping[str, Sequence[str]]) -> Mapping[str, Located]:
        found = await self.survey(question_about(wanted))
        return {each: Located(*located) for each, located in found["located"].items()}
