"""Components as pages show them, in any shape of document."""

from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property

from takeback import Mirror
from takeback.internal import Shape, is_entry, shown_properties
from takeback.results import Json

_CAPTIONS = ("text", "title", "labelText", "label", "name")


class Component(ABC):
    id: str
    shape: Shape

    @property
    @abstractmethod
    def properties(self) -> Json: ...

    @property
    @abstractmethod
    def children(self) -> Sequence["Component"]: ...

    @property
    def type(self) -> str:
        return str(self.shape.type_of(self.properties) or "component")[:80]

    @property
    def details(self) -> Json:
        """The properties that `type` does not already tell."""
        told = [(name, self.type) for name in self.shape.types]
        return {name: value for name, value in self.properties.items() if (name, value) not in told}

    @property
    def caption(self) -> str:
        """What a person would know the component by."""
        # Some formats keep a component's own properties in `props`.
        sources = (self.properties, self.properties.get("props"))
        texts = (each.get(name) for each in sources if isinstance(each, dict) for name in _CAPTIONS)
        return next((text[:120] for text in texts if text and isinstance(text, str)), "")


@dataclass
class InTree(Component):
    """One of an app's components, as it is or as it was."""

    mirror: Mirror
    id: str

    def __post_init__(self) -> None:
        self.shape = self.mirror.shape

    @cached_property
    def properties(self) -> Json:
        return shown_properties(self.mirror.components.properties(self.id), self.shape)

    @cached_property
    def children(self) -> list[Component]:
        ids = self.mirror.components.children(self.id)
        return [InTree(self.mirror, child) for child in ids if not is_entry(child)]

    @property
    def slot(self) -> str:
        """Empty where the shape has only one."""
        return self.mirror.components.list_of(self.id)[1] if len(self.shape.slots) > 1 else ""


@dataclass
class InChange(Component):
    """A component of the subtree that a change inserts or removes."""

    config: Json
    shape: Shape

    def __post_init__(self) -> None:
        self.id = str(self.config.get(self.shape.id))

    @cached_property
    def properties(self) -> Json:
        return {name: self.config[name] for name in self.config if name not in self.shape.structure}

    @cached_property
    def children(self) -> list[Component]:
        return [InChange(child, self.shape) for _, child in self.shape.children_of(self.config)]


def leading_to(top: Component, wanted: Container[str]) -> set[str]:
    """The ids of the wanted components under `top`, and of their ancestors."""
    found = {id for child in top.children for id in leading_to(child, wanted)}
    return found | {top.id} if found or top.id in wanted else found


def path_to(mirror: Mirror, component_id: str | None) -> list[Component]:
    """From the top down to the component. Empty if there is none with this id."""
    if component_id is None or component_id not in mirror.components:
        return []
    return [InTree(mirror, id) for id in mirror.components.path(component_id)]
