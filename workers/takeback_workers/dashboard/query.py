"""Reading a request's query, and making addresses from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

from flask import request, url_for

T = TypeVar("T")

PAGE_SIZE = 50


def given(name: str) -> str | None:
    """A form sends its empty fields too. They count as not given."""
    return request.args.get(name) or None


def skipped(argument: str = "skip") -> int:
    return max(request.args.get(argument, 0, type=int), 0)


def here(**changed: Any) -> str:
    """This page's address with other query arguments. None takes one away."""
    assert request.endpoint is not None
    args = {**request.args.to_dict(), **changed}
    query = urlencode({name: value for name, value in args.items() if value not in (None, "")})
    return url_for(request.endpoint, **(request.view_args or {})) + (query and f"?{query}")


@dataclass(frozen=True)
class Paged(Generic[T]):
    """The part of a list that the query asks for, by how many rows to skip."""

    rows: Sequence[T]
    skip: int
    size: int
    total: int
    argument: str = "skip"


def paged(rows: Sequence[T], size: int = PAGE_SIZE, argument: str = "skip") -> Paged[T]:
    skip = min(skipped(argument), max(len(rows) - 1, 0))
    return Paged(rows[skip : skip + size], skip, size, len(rows), argument)
