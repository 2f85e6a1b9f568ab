"""Points in an app's past, and selections of the work that was done in it."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator
from pydantic_core import PydanticCustomError

from takeback.model.arguments import Arguments, Id, Object

_LARGEST = 2**53


class Point(Arguments):
    """A point in the app's past. Give exactly one of revision, time and checkpoint."""

    revision: Annotated[int, Field(ge=0, lt=_LARGEST)] | None = None
    time: Annotated[float, Field(ge=0, lt=_LARGEST), AfterValidator(int)] | None = Field(
        default=None, description="Milliseconds since 1970."
    )
    checkpoint: Id | None = Field(default=None, description="A checkpoint's name.")

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if [self.revision, self.time, self.checkpoint].count(None) != 2:
            raise PydanticCustomError("point", "give exactly one of revision, time and checkpoint")
        return self


At = Annotated[Point | None, Field(description="Read it as it was at this point.")]


class Selection(Arguments):
    """Transactions that are in effect, and match everything that is given."""

    agent_id: Id | None = Field(default=None, description="Only this agent's transactions.")
    session_id: Id | None = Field(default=None, description="Only this session's.")
    since: Point | None = Field(default=None, description="Only those after this point.")
    until: Point | None = Field(default=None, description="Only those up to this point.")
    meta: Object | None = Field(default=None, description="Only those whose meta has these values.")
    last: int | None = Field(
        default=None, ge=1, le=2**31, description="Only the newest n, passing over reverts."
    )

    @property
    def narrows(self) -> bool:
        """Whether anything is given. An empty `meta` would match every transaction."""
        return any(getattr(self, name) for name in Selection.model_fields)
