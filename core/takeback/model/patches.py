"""Checking an RFC 6902 patch. The write script applies it, since that must be atomic."""

from collections.abc import Callable, Sequence

from jsonpointer import JsonPointer, JsonPointerException

from takeback.model.arguments import PatchOperation
from takeback.model.ops import Instruction
from takeback.model.refusals import invalid
from takeback.model.shapes.parsing import structure_fault
from takeback.model.values import ValueFault, encode, quote_text, size_of, too_large

IsStructure = Callable[[Sequence[str]], bool]
"""Whether a path leads to the tree's structure, which is no property to patch."""


def _keys(pointer: str | None, field: str, is_structure: IsStructure) -> list[str]:
    if not pointer:
        raise invalid(field, "must be a path that starts with a property, such as /opts/color")
    try:
        names: list[str] = JsonPointer(pointer).parts
    except JsonPointerException:
        problem = "must be a JSON pointer, such as /opts/color; write ~ as ~0 and / as ~1"
        raise invalid(field, problem) from None
    if is_structure(names):
        raise structure_fault(names[0]).refusal(field)
    return list(map(quote_text, names))


def _instruction(
    operation: PatchOperation, where: str, is_structure: IsStructure, nesting: int, room: int
) -> Instruction:
    action, keys = operation["op"], _keys(operation["path"], f"{where}.path", is_structure)
    if len(keys) > nesting + 1:
        raise ValueFault("max-nesting", "has a path that is deeper than max_nesting").refusal(where)
    if action in ("move", "copy"):
        source = _keys(operation.get("from"), f"{where}.from", is_structure)
        if action == "move" and len(keys) > len(source) and keys[: len(source)] == source:
            raise invalid(f"{where}.from", "a value cannot be moved into itself")
        return Instruction(action, keys, "", "", source)
    if action == "remove":
        return Instruction(action, keys, "", "", ())
    if "value" not in operation:
        raise invalid(f"{where}.value", f"{action} needs a value")
    try:
        text = encode(operation["value"], nesting + 1 - len(keys), room)
        size_of(text, operation["value"])
    except ValueFault as fault:
        raise fault.refusal(f"{where}.value") from None
    return Instruction(action, keys, "", text, ())


def instructions_of(
    patch: list[PatchOperation], is_structure: IsStructure, nesting: int, room: int
) -> tuple[list[Instruction], int]:
    """Also returns their size in bytes."""
    instructions, size = [], 0
    for index, operation in enumerate(patch):
        instruction = _instruction(operation, f"patch[{index}]", is_structure, nesting, room)
        try:
            size += sum(map(size_of, (*instruction.keys, *instruction.source, instruction.new)))
            if size > room:
                raise too_large()
        except ValueFault as fault:
            raise fault.refusal(f"patch[{index}]") from None
        instructions.append(instruction)
    return instructions, size
