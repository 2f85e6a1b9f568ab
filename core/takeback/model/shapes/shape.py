"""A shape declares where a document keeps its ids, types, children and references."""

import json
import re
from collections.abc import Mapping, Sequence
from fnmatch import translate
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from takeback.errors import Refused
from takeback.model.arguments import Id, refusal_for
from takeback.model.shapes.slots import Holds, Rule, rules_of, steps_of, visit_component
from takeback.model.values import dumps

WRITTEN_ID = "$writtenId"
"""Holds the id that a document shows, where that cannot be the component's address."""
ENVELOPE = "$document"
"""On the root of a flat document: the members that lie outside its components."""
UNATTACHED = "$unattached"
"""The slot of a flat document's components that nothing refers to."""

_USUAL_REFERENCES = ("for", "target", "store", "*Id", "*Ids")
_INDEX_DIGITS = 4
_Names = Annotated[tuple[Id, ...], Field(max_length=100)]


class Shape(BaseModel):
    """Where a document keeps things. A shape knows no component types, and validates none."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", alias_generator=to_camel, validate_by_name=True
    )

    children: _Names = ()
    """The slots that hold a list."""
    child: _Names = ()
    """The slots that hold one child."""
    id: Id = "id"
    types: _Names = ("type", "ntype", "className")
    """The properties that give a component's type. The first one that it has counts."""
    references: _Names = _USUAL_REFERENCES
    """Patterns for the names whose values are ids."""
    shared_ids: bool = False
    """Several components may have the same id."""
    flat: Id | None = None
    """The member that holds all components side by side. Their slots then hold ids."""
    root: Id | None = None
    """The member that names the root. With it, `flat` is an object by id rather than a list."""
    key: Id | None = None
    """A member in which a component of such an object may repeat its id."""
    placeholders: bool = False
    """A slot may hold an id that has no component yet."""
    id_separator: Literal["-", "_"] = "-"
    """What stands between the parts of an id that Takeback makes."""
    plain: bool = False
    """As in Neo.mjs: one list, shown last and only with children in it."""

    @cached_property
    def declared(self) -> str | dict[str, Any]:
        """What `create_app` takes for this shape: its name, if it has one."""
        return next((name for name, each in NAMED_SHAPES.items() if each == self), self.declaration)

    @property
    def declaration(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)

    @cached_property
    def text(self) -> str:
        """As it is stored with an app. Empty for the default shape."""
        return "" if self == NEO else dumps(self.declared)

    def __str__(self) -> str:
        return self.declared if isinstance(self.declared, str) else json.dumps(self.declared)

    @cached_property
    def guide(self) -> str:
        """What a model needs to know in order to write to an app of this shape."""
        sentences = [
            f"This app has the shape {self}.",
            f"A component's type is in `{self.types[0]}`." if self.types else "",
            f"Slots that hold a list: {', '.join(self.children)}." if self.children else "",
            f"Slots that hold one child: {', '.join(self.child)}." if self.child else "",
            "A `*` stands for a key or an index." if "*" in "".join(self.slots) else "",
            "Creates and moves take `slot`, needed where the parent has several lists.",
            "In a config, write each child in its slot, in place of its id." if self.flat else "",
        ]
        return " ".join(filter(None, sentences))

    @property
    def slots(self) -> tuple[str, ...]:
        return self.children + self.child

    @cached_property
    def rules(self) -> Rule:
        return rules_of(self.children + ((UNATTACHED,) if self.flat else ()), self.child)

    @cached_property
    def structure(self) -> frozenset[str]:
        """The names that are no properties to set."""
        names = {"id", "parentId", self.id, *self.rules.below}
        extra = {"module": self.plain, ENVELOPE: self.flat, self.key or "": self.key}
        return frozenset(names.union(name for name, applies in extra.items() if applies))

    def is_structure(self, keys: Sequence[str]) -> bool:
        """Whether a path into a component leads to its id, to a slot, or to what has one in it."""
        if keys[0] not in self.structure:
            return False
        if keys[0] == ENVELOPE:
            return len(keys) == 1 or keys[1] in (self.flat, self.root)
        rule = self.rules.below.get(keys[0])
        for key in keys[1:]:
            if not (rule and rule.below) or (rule.holds and (key == "-" or key.isdecimal())):
                return True
            rule = rule.step(key)
            if rule is None or (key == "-" and not rule.holds):  # beside it, or after the last
                return False
        return True

    def same_as(self, other: "Shape") -> bool:
        """The order in which slots and references are declared makes no difference."""
        return all(
            set(mine) == set(theirs) if isinstance(mine, tuple) else mine == theirs
            for name in type(self).model_fields
            for mine, theirs in [(getattr(self, name), getattr(other, name))]
        )

    def holds(self, slot: str) -> Holds | None:
        """Whether a slot is a list or holds one child. None if the shape has no such slot."""
        rule: Rule | None = self.rules
        for step in steps_of(slot):
            if step.isdecimal() and (len(step) > _INDEX_DIGITS or step != str(int(step))):
                return None
            rule = rule and rule.step(step)
        return rule.holds if rule and slot.isprintable() else None

    def is_reference(self, name: str) -> bool:
        """Whether the strings in a property or member of this name are ids."""
        return self._reference_pattern.match(name) is not None

    @cached_property
    def _reference_pattern(self) -> re.Pattern[str]:
        names = list(self.references)
        if self.flat:
            names += (steps_of(slot)[-1] for slot in self.slots if not slot.endswith("*"))
        if self.key:
            names.append(self.key)
        return re.compile("|".join(map(translate, names)) or "(?!)")

    def type_of(self, component: Mapping[str, Any]) -> Any:
        return next((component[name] for name in self.types if component.get(name)), None)

    def is_child(self, held: Any) -> bool:
        """Whether what a slot holds, other than in a list, is a component."""
        if not isinstance(held, dict) or self.plain:
            return False
        # A flat format has objects of its own there, such as a binding to data.
        return not self.flat or self.id in held or self.type_of(held) is not None

    def children_of(self, config: Mapping[str, Any]) -> list[tuple[str, dict[str, Any]]]:
        """Each child in a nested config, with its slot."""
        found: list[tuple[str, dict[str, Any]]] = []

        def collect(slot: str, held: Any) -> Any:
            listed = held if isinstance(held, list) else [held] if self.is_child(held) else []
            found.extend((slot, each) for each in listed if isinstance(each, dict))
            return held

        visit_component(dict(config), self.rules, collect)
        return found


# Apps store these by name, so a change to one of them is a change of the stored format.
NEO = Shape(children=("items",), types=("ntype", "className"), plain=True)
NAMED_SHAPES = {
    "neo": NEO,
    "adaptive-card": Shape(
        children=(
            *("body", "items", "columns", "actions", "images"),
            *("inlines", "rows", "cells", "pages"),
        ),
        child=("card", "selectAction", "inlineAction", "fallback", "refresh/action"),
        types=("type",),
        references=(*_USUAL_REFERENCES, "targetElements", "labelFor"),
        shared_ids=True,
    ),
    "json-render": Shape(
        children=("children", "slots/*"),
        types=("type",),
        references=(*_USUAL_REFERENCES, "parentKey"),
        flat="elements",
        root="root",
        key="key",
    ),
    "a2ui": Shape(
        children=("children",),
        child=("child", "trigger", "content", "children/componentId", "tabs/*/child"),
        types=("component",),
        flat="components",
        placeholders=True,
        id_separator="_",  # version 1.0 wants ids to be identifiers
    ),
}


def shape_of(declared: Any) -> Shape:
    """The shape that a user names or declares."""
    if isinstance(declared, str) and declared in NAMED_SHAPES:
        return NAMED_SHAPES[declared]
    if not isinstance(declared, dict | Shape):
        names = ", ".join(NAMED_SHAPES)
        problem = f'must be one of {names}, or an object such as {{"children": ["blocks"]}}'
    else:
        try:
            shape = Shape.model_validate(declared)
        except ValidationError as error:
            raise refusal_for(error, "shape") from None
        if not (problem := _contradiction(shape)):
            return shape
    raise Refused("invalid-arguments", f"shape: {problem}.", field="shape")


@lru_cache(maxsize=256)
def stored_shape(text: str | None) -> Shape:
    """The shape whose `text` this is."""
    return shape_of(json.loads(text)) if text else NEO


def _contradiction(shape: Shape) -> str:
    if not shape.slots:
        return "name at least one slot, in `children` for a list or in `child` for one component"
    if len(set(shape.slots)) < len(shape.slots):
        return "a slot is named twice"
    taken = {"*", "id", "parentId", shape.id, shape.key, *shape.types, WRITTEN_ID, ENVELOPE}
    for slot in shape.slots:
        steps = steps_of(slot)
        if steps[0] in taken or slot == UNATTACHED or not (all(steps) and slot.isprintable()):
            return f"{slot!r} cannot be a slot"
    if (shape.root or shape.placeholders) and not shape.flat:
        return "`root` and `placeholders` need `flat`"
    if shape.key and not shape.root:
        return "`key` needs `root`"
    if shape.shared_ids and shape.flat:
        return "a flat document finds its children by id, so it cannot have `sharedIds`"
    if shape.plain and shape != NEO:
        return "`plain` belongs to the shape neo"
    return ""
