"""From a config or a document to nodes, refusing what could not be stored."""

import math
import re
from collections.abc import Callable, Collection
from typing import Any

from takeback.errors import Refused
from takeback.model.entries import ENTRY_PREFIX, ENTRY_VALUE, entry_id, is_entry
from takeback.model.flat import Nodes
from takeback.model.names import MAX_NAME_CHARS, is_name
from takeback.model.refusals import refuse
from takeback.model.shapes.linking import (
    check_links,
    is_flat_document,
    mark_second_references,
    nest,
)
from takeback.model.shapes.shape import NEO, UNATTACHED, WRITTEN_ID, Shape
from takeback.model.shapes.slots import LEFT_OUT, as_step, visit_slots
from takeback.model.values import ValueFault, encode, not_data, quote_text, size_of, too_large
from takeback.settings import Settings

NewId = Callable[[], str]
Slots = list[tuple[str, Any]]
"""A component's slots, each with the list or the one child that it holds."""

_BYTES_PER_NODE = 8
_ENTRY_ID = re.compile(ENTRY_PREFIX + "[0-9a-f]{12}:")


def structure_fault(name: str) -> ValueFault:
    if name == "module":
        return not_data("names a class (use ntype or className)")
    return ValueFault(
        "invalid-arguments",
        "is the tree's structure, and not a property to set. Create, move or remove components,"
        " or write this one again with replace_component",
    )


def flatten(
    config: Any,
    where: str,
    settings: Settings,
    room: int,
    new_id: NewId | None,
    shape: Shape = NEO,
    elsewhere: Collection[str] | None = (),
    most_components: float = math.inf,
) -> Nodes:
    """Check a config and give its components ids. Without `new_id`, it was read from a target.

    In a flat shape, the config may also be a flat document of one subtree. An id in a slot must
    name a component in it or `elsewhere`; None leaves that unchecked.
    """
    if shape.flat and is_flat_document(config, shape):
        config = nest(config, where, shape, whole=False)
    parser = _Parser(shape, settings, room, new_id, most_components)
    try:
        parser.component(config, 0, "")
    except ValueFault as fault:
        if shape.flat and parser.faulty:
            # A flat document has no path through parents.
            where, fault.steps = f"{where}[{parser.faulty[0]!r}]", parser.faulty[1]
        raise fault.refusal(where) from None
    if parser.repeated:
        message = f"{where} has the id {parser.repeated!r} twice."
        raise Refused("duplicate-id", message, componentId=parser.repeated)
    if shape.placeholders:
        mark_second_references(parser.nodes)
    if shape.flat and elsewhere is not None:
        check_links(parser.nodes, where, shape, elsewhere)
    return parser.nodes


def flatten_document(
    document: Any, where: str, settings: Settings, room: int, new_id: NewId, shape: Shape
) -> Nodes:
    """An app's whole document, with the members that lie outside its components, or a config."""
    is_config = isinstance(document, dict) and shape.type_of(document) is not None
    config = nest(document, where, shape, whole=True) if shape.flat and not is_config else document
    return flatten(config, where, settings, room, new_id, shape)


class _Parser:
    def __init__(
        self, shape: Shape, settings: Settings, room: int, new_id: NewId | None, most: float
    ) -> None:
        self.nodes: Nodes = []
        self.repeated: str | None = None
        self.faulty: tuple[str, list[str]] | None = None
        """The id of the component that has a bad value, and the steps from there to the value."""
        self._ids: set[str] = set()
        self._shape = shape
        self._id_name = shape.id
        self._structure = shape.structure
        self._nesting = settings.max_nesting
        self._most_depth = settings.max_tree_depth
        self._room = room
        self._settings = settings
        self._most_fields = 3 * most
        self._new_id = new_id

    def component(self, config: Any, depth: int, slot: str) -> None:
        if not isinstance(config, dict):
            encode(config, self._nesting, self._room)
            raise ValueFault("invalid-arguments", "must be an object, a component's config")
        if depth == self._most_depth:
            raise ValueFault("max-nesting", "is more levels deep than max_tree_depth")
        lines = [slot]
        slots: Slots = []
        structure, nesting, room = self._structure, self._nesting, self._room
        name = self._id_name
        try:
            component_id = config.get(name)
            if not is_name(component_id) or component_id in self._ids:
                component_id, config = self._identify(config)
            assert component_id is not None
            for name, value in config.items():
                if name in structure:
                    value = self._kept_of(name, value, slots, is_first=len(lines) == 1)
                    if value is LEFT_OUT:
                        continue
                elif not isinstance(name, str):
                    raise not_data(f"is a key of type {type(name).__name__}")
                line = f"\n{quote_text(name)}:{encode(value, nesting, room)}"
                lines.append(line)
                if (room := room - size_of(line, value)) < 0:
                    raise too_large()
            name = self._id_name
            # An archive's op may create an entry by itself.
            if is_entry(component_id) and (
                depth or not _ENTRY_ID.match(component_id) or ENTRY_VALUE not in config
            ):
                raise ValueFault("invalid-arguments", f"may not start with {ENTRY_PREFIX}")
            self._room = room - len(component_id) - _BYTES_PER_NODE
            if self._room < 0:
                raise too_large()
        except ValueFault as fault:
            fault.passing(config, f".{name}")
            if is_name(given_id := config.get(self._id_name)):
                self.faulty = str(given_id), fault.steps.copy()
            raise
        self._ids.add(component_id)
        self.nodes += (component_id, depth, "".join(lines))
        if len(self.nodes) > self._most_fields:
            raise refuse("max-components", self._settings)
        if slots:
            self._children(config, component_id, slots, depth + 1)

    def _identify(self, config: dict[Any, Any]) -> tuple[str, dict[Any, Any]]:
        """An address for a component whose id is missing, taken or no text."""
        shape = self._shape
        written: Any = config.get(shape.id)
        if written is None and shape.key and is_name(config.get(shape.key)):
            written = config[shape.key]
            if written not in self._ids:
                return written, config
        if written is None and self._new_id:
            return self._new_id(), config
        if is_name(written) and not shape.shared_ids:
            self.repeated = self.repeated or written
            return written, config
        if self._new_id and not (shape.plain or shape.flat) and type(written) in (str, int):
            number = encode(written, 0, self._room) if isinstance(written, int) else ""
            is_free = is_name(number) and number not in self._ids
            return number if is_free else self._new_id(), {**config, WRITTEN_ID: written}
        encode(written, self._nesting, self._room)
        raise ValueFault("invalid-arguments", f"must be text of 1 to {MAX_NAME_CHARS} characters")

    def _kept_of(self, name: str, value: Any, slots: Slots, is_first: bool) -> Any:
        """What a component stores of a member that is structure. Its children go to `slots`."""
        shape = self._shape
        if name == self._id_name:
            # An id is shown first, unless a null keeps another place for it.
            return LEFT_OUT if is_first or shape.plain else None
        rule = shape.rules.below.get(name)
        if shape.plain:
            if not rule and self._new_id:
                raise structure_fault(name)
            if rule and isinstance(value, list):
                slots.append(("", value))
            elif rule and value is not None:
                encode(value, self._nesting, self._room)
                raise ValueFault("invalid-arguments", "must be a list of components' configs")
            return LEFT_OUT

        def empty(slot: str, held: Any) -> Any:
            is_link = shape.flat and isinstance(held, str)
            if not (isinstance(held, list) or is_link or shape.is_child(held)):
                return held
            slots.append((slot, held))
            return LEFT_OUT if slot == UNATTACHED else [] if isinstance(held, list) else {}

        return visit_slots(value, rule, as_step(name), empty) if rule else value

    def _children(self, config: Any, parent_id: str, slots: Slots, depth: int) -> None:
        entries: dict[str, int] = {}
        for slot, held in slots:
            is_list = isinstance(held, list)
            for index, child in enumerate(held if is_list else [held]):
                try:
                    if isinstance(child, dict):
                        self.component(child, depth, slot)
                    else:
                        self._entry(child, parent_id, slot, depth, entries)
                except ValueFault as fault:
                    path = (slot or self._shape.children[0]).replace("/", ".")
                    step = f".{path}[{index}]" if is_list else f".{path}"
                    raise fault.passing(config, step) from None

    def _entry(
        self, value: Any, parent_id: str, slot: str, depth: int, earlier: dict[str, int]
    ) -> None:
        if depth == self._most_depth:
            raise ValueFault("max-nesting", "is more levels deep than max_tree_depth")
        text = encode(value, self._nesting, self._room)
        earlier[text] = count = earlier.get(text, -1) + 1
        node_id = entry_id(parent_id, value, text, count)
        self._room -= size_of(text, value) + len(node_id) + _BYTES_PER_NODE
        if self._room < 0:
            raise too_large()
        self.nodes += (node_id, depth, f'{slot}\n"{ENTRY_VALUE}":{text}')
        if len(self.nodes) > self._most_fields:
            raise refuse("max-components", self._settings)
