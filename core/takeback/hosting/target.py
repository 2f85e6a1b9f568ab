"""The protocol for a tree that lives outside Redis.

A target only reads and changes its tree. Locks, policy, stacks and the `changed-since` rule are
settled before it is asked, and its host makes one call at a time.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from takeback.errors import Refused

Tree = dict[str, Any]
"""`{id, ...properties, items: [children]}`, with `items` only where there are children."""


class Located(NamedTuple):
    path: Sequence[str]
    """Ids from the root down to the instance itself. An instance without a parent is `[id]`."""
    properties: Mapping[str, Any]
    """Those that were asked for and are present."""
    reaches: Sequence[Sequence[str]] = ()
    """The paths of other instances that a write of them changes. Their locks are respected too."""


class Question(TypedDict):
    """All that a call needs to know of a tree."""

    wanted: Mapping[str, Sequence[str]]
    """As in `locate`."""
    containers: list[str]
    """Whose children are wanted."""
    leaving: list[str]
    """What is removed or moved, so that its parent's children are wanted as well."""
    withSubtrees: bool
    """Whether the full subtrees of those are wanted, but for any that is inside another."""
    withReach: bool | dict[str, Any]
    """Whether `Located.reaches` is wanted: for a write, or for this call of a method."""


class Survey(TypedDict):
    located: Mapping[str, Sequence[Any]]
    """By id, the fields of `Located`."""
    children: dict[str, list[str]]
    subtrees: Sequence[Tree]
    root: str | None
    """The id of the tree's root, if any of `leaving` has no parent."""


def question_about(wanted: Mapping[str, Sequence[str]]) -> Question:
    return Question(wanted=wanted, containers=[], leaving=[], withSubtrees=False, withReach=False)


class Update(NamedTuple):
    id: str
    properties: Mapping[str, Any]
    unset: Sequence[str]


class HostedTree(ABC):
    """What a `Target` and an `AtomicTarget` have in common.

    Raise `Unavailable` when the tree is out of reach. Any other exception from a write refuses the
    call (`Refused` with its own reason, else `target-error`), and what was applied is taken back.
    """

    @abstractmethod
    async def locate(self, wanted: Mapping[str, Sequence[str]]) -> Mapping[str, Located]:
        """Find each id with the named properties. Leave out ids that are not in the tree."""

    @abstractmethod
    async def tree(self, root_id: str | None, depth: int | None, lean: bool) -> Tree:
        """A subtree (None: the whole tree), `depth` levels deep (None: all; 1: the root alone).

        `lean` asks for ids and types only. The full form is what `changed-since` compares before a
        subtree vanishes, and what `insert` rebuilds it from when it was not kept.
        """

    async def find(self, selector: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Each instance whose properties equal the selector's, as `{id, ...properties}`."""
        found = []
        pending = [await self.tree(None, None, False)]
        while pending:
            instance = dict(pending.pop())
            pending.extend(reversed(instance.pop("items", ())))
            if all(name in instance and instance[name] == selector[name] for name in selector):
                found.append(instance)
        return found

    async def call_method(self, instance_id: str, method: str, args: Sequence[Any]) -> Any:
        """Call a method that cannot be undone, and return its JSON result."""
        raise Refused("invalid-arguments", f"method: this app has no method {method!r}.")

    async def resume(self, kept: Mapping[str, str]) -> None:  # noqa: B027 - optional
        """Called first in each term of a lease, with what hosts have asked to keep (token to id).

        A token's component may be in the tree after all, if a host died in between. A target that
        several hosts can reach should ignore the earlier ones from now on: a host that was frozen
        just before a write still makes that one.
        """

    async def discard(self, token: str, component_id: str) -> None:  # noqa: B027 - optional
        """Destroy what is kept under `token`, if anything is: no stack refers to it any more."""


class Target(HostedTree):
    """Subclass this and pass an instance to `AsyncClient.host`."""

    @abstractmethod
    async def update(self, updates: Sequence[Update]) -> Mapping[str, Mapping[str, Any]]:
        """Apply the updates in order. Return, by id, how the written properties then read back."""

    @abstractmethod
    async def insert(self, parent_id: str | None, index: int, tree: Tree, kept: str | None) -> None:
        """Add a subtree whose ids are all set and free.

        `kept` is the token under which `remove` was asked to keep this subtree. A target that
        still has it puts it back alive; otherwise it builds `tree`.
        """

    @abstractmethod
    async def remove(self, component_id: str, keep: str | None) -> None:
        """Take a subtree out. With a `keep` token it may come back, until `discard` is called."""

    @abstractmethod
    async def move(self, component_id: str, parent_id: str, index: int) -> None:
        """Move a component so that it is at `index` afterwards."""

    async def children(self, component_id: str) -> Sequence[str]:
        """The ids of a component's children, in order."""
        tree = await self.tree(component_id, 2, True)
        return [child["id"] for child in tree.get("items", ())]

    async def prepare_to_remove(self) -> None:
        """Called before a subtree is checked for `remove`. Wait here, not between the two."""
