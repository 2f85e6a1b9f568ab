"""Users' values as JSON text: the data-only rule, and the limits on one value."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from json.encoder import encode_basestring
from typing import Any

from takeback.errors import Refused

Json = dict[str, Any]

quote_text = encode_basestring
dumps = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":")
).encode
_raw_decode = json.JSONDecoder().raw_decode

# Python refuses to print an integer of more than 4,300 digits.
_INTEGER_LIMIT = 10**4000
_PATH_CHARS = 300
# JSON spells these two code points as it does the one character that they encode in UTF-16.
_SPLIT_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")
_START_OF_PATH = re.compile(r"([^.\[]+)[.\[]")


class ValueFault(Exception):
    """What is wrong with a value.

    Its path is collected as the exception passes up, so that checking a good value builds no path.
    """

    def __init__(self, reason: str, problem: str) -> None:
        self.reason = reason
        self.problem = problem
        self.steps: list[str] = []
        self.containers: set[int] = set()

    def passing(self, container: object, step: str) -> "ValueFault":
        if id(container) in self.containers:
            self.reason, self.problem = "op-not-serializable", "contains itself"
            self.steps, self.containers = self.steps[-1:], set()
        self.containers.add(id(container))
        self.steps.append(step)
        return self

    def refusal(self, where: str) -> Refused:
        path = (where + "".join(reversed(self.steps)))[:_PATH_CHARS]
        return Refused(self.reason, f"{path} {self.problem}.", path=path)


def not_data(problem: str) -> ValueFault:
    return ValueFault("op-not-serializable", f"{problem}, and only JSON data can be recorded")


def too_large() -> ValueFault:
    return ValueFault("max-op-payload-bytes", "makes the op larger than max_op_payload_bytes")


def decode(text: str) -> Any:
    """A name or value that `encode` made. `json.loads` takes thrice as long over a short one."""
    return _raw_decode(text)[0]


def encode(value: Any, nesting: int, room: int) -> str:
    """`value` as JSON text. It stops early on one that is certain to be larger than `room`."""
    kind = type(value)
    if kind is str and len(value) <= room:
        return quote_text(value)
    if kind is int and -_INTEGER_LIMIT < value < _INTEGER_LIMIT:
        return str(value)
    if value is None:
        return "null"
    if kind is bool:
        return "true" if value else "false"
    _check(value, nesting, room)
    return dumps(value)


def _check(value: Any, nesting: int, room: int) -> int:
    """Returns how much of `room` is left. It may count too little for a value, never too much."""
    if isinstance(value, str):
        room -= len(value)
    elif isinstance(value, dict | list):
        if not nesting:
            raise ValueFault("max-nesting", "is nested deeper than max_nesting; flatten it")
        is_object = isinstance(value, dict)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if is_object:
                if not isinstance(key, str):
                    raise not_data(f"has a key of type {type(key).__name__}")
                room -= len(key)
            try:
                room = _check(item, nesting - 1, room - 1)
            except ValueFault as fault:
                raise fault.passing(value, f".{key}" if is_object else f"[{key}]") from None
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise not_data(f"is {value}")
    elif isinstance(value, int):
        if abs(value) >= _INTEGER_LIMIT:
            raise not_data("is an integer of more than 4,000 digits")
        room -= value.bit_length() // 4
    elif value is not None:
        raise not_data(f"is of type {type(value).__name__}")
    if room < 0:
        raise too_large()
    return room


def size_of(text: str, value: Any = None) -> int:
    """The size of `text` in UTF-8.

    This is the only pass over the whole text, so it also refuses a surrogate pair that is split
    into two code points. `value` is what the text was made from, and gives the fault its path.
    """
    try:
        return len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError:
        _check_pairs(value)
        _check_pairs(text)
        return len(text.encode(errors="surrogatepass"))


def _check_pairs(value: Any) -> None:
    if isinstance(value, str) and _SPLIT_PAIR.search(value):
        raise not_data("has a surrogate pair as two code points (join them into one character)")
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            try:
                _check_pairs(key)
                _check_pairs(item)
            except ValueFault as fault:
                step = f".{key}" if isinstance(value, dict) else f"[{key}]"
                raise fault.passing(value, step) from None


def starts_of_paths(names: Iterable[str]) -> dict[str, str]:
    """For each name such as `opts.color` or `rows[0]`, the property that it seems to lead into."""
    return {name: start[1] for name in names if (start := _START_OF_PATH.match(name))}


def pointer(keys: Sequence[str | int]) -> str:
    """An edit's keys as a JSON pointer."""
    steps = (json.loads(key) if isinstance(key, str) else str(key) for key in keys)
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps)


def parse_json(data: bytes | str, what: str) -> Any:
    """Read JSON that a user hands in. `what` names it in a refusal."""
    try:
        text = data.removeprefix("\ufeff") if isinstance(data, str) else data
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        problem = f"line {error.lineno}, column {error.colno}: {error.msg}"
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"line {line} is not UTF-8; save the file as UTF-8"
    except RecursionError:
        raise Refused("max-nesting", f"{what} is nested too deeply to read.") from None
    except (ValueError, TypeError) as error:
        problem = str(error)
    raise Refused("invalid-arguments", f"{what} is not valid JSON: {problem}.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, value in pairs:
        if name in members:
            raise ValueError(f"one object has the key {name[:_PATH_CHARS]!r} twice")
        members[name] = value
    return members
