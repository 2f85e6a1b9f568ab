"""The pieces that tools' arguments are made of, and the arguments of single writes.

A single write can also be an op of `apply` or of an archive, so its arguments are declared here.
Values inside configs and properties are checked later, as they are encoded.
"""

import difflib
from functools import lru_cache
from typing import Annotated, Any, Literal, NotRequired

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, with_config
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from takeback.errors import Refused
from takeback.model.names import MAX_NAME_CHARS
from takeback.model.schemas import names_at

MAX_PAGE_SIZE = 1000
MAX_WAIT_SECONDS = 3600

Id = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS)]
Text = Annotated[str, Field(min_length=0)]  # the constraint makes pydantic check the encoding
Object = dict[Any, Any]
Names = Annotated[list[str], Field(max_length=100_000, fail_fast=True)]
Index = Annotated[
    int | None, Field(ge=0, le=2**31, description="Place among the children. Default: last.")
]
Slot = Annotated[
    Id | None, Field(description="Which of the parent's lists, if the app's shape has several.")
]
Limit = Annotated[int | None, Field(ge=1, le=MAX_PAGE_SIZE, description="Page size. Default: 50.")]
Cursor = Annotated[str | None, Field(max_length=400, description="From the previous page.")]
Wait = Annotated[float, Field(ge=0, le=MAX_WAIT_SECONDS)]
Force = Annotated[bool, Field(description="Overwrite later changes instead of refusing.")]
DryRun = Annotated[bool, Field(description="Only tell the verdict and the changes.")]
BasedOn = Annotated[
    int | None,
    Field(
        ge=0,
        le=2**48,
        description="The revision that you read. Refuses to overwrite what others did after it.",
    ),
]
OnConflict = Annotated[
    Literal["refuse", "skip"] | None,
    Field(description="skip leaves what others have built on, and takes back the rest."),
]
Meta = Annotated[
    Object | None, Field(description="Any JSON object to keep with it, such as a trace id.")
]
IdMap = Annotated[
    dict[Id, Id] | None,
    Field(max_length=100_000, description="Archived id to the id that stands for it here."),
]


class Arguments(BaseModel):
    model_config = ConfigDict(
        strict=True, extra="forbid", alias_generator=to_camel, defer_build=True
    )


class NoArguments(Arguments):
    pass


class CreateComponent(Arguments):
    parent_id: Id
    config: Object = Field(
        description="Its type and properties, with any children in place, as in `items`."
    )
    index: Index = None
    slot: Slot = None


class CreateInstance(Arguments):
    ntype: Id | None = None
    class_name: Id | None = None
    config: Object | None = None
    parent_id: Id | None = None


class RemoveComponent(Arguments):
    component_id: Id


class MoveComponent(Arguments):
    component_id: Id
    parent_id: Id
    index: Index = None
    slot: Slot = None


class SetInstanceProperties(Arguments):
    id: Id
    properties: Object = Field(default_factory=dict)
    unset: Names | None = Field(default=None, description="Names of properties to delete.")


PatchOperation = TypedDict(
    "PatchOperation",
    {
        "op": Literal["add", "remove", "replace", "move", "copy", "test"],
        "path": str,
        "value": NotRequired[Any],
        "from": NotRequired[str | None],
    },
)
# RFC 6902 says that other members are ignored.
with_config(ConfigDict(strict=True, extra="ignore"))(PatchOperation)


class PatchInstanceProperties(Arguments):
    id: Id
    patch: list[PatchOperation] = Field(
        max_length=10_000,
        fail_fast=True,
        description="RFC 6902 operations on its properties, with paths such as /rows/- or /a/b.",
    )


class ReplaceComponent(Arguments):
    id: Id
    config: Object = Field(
        description="The whole subtree. Keep the ids of components that stay, and all of their"
        " properties: what is left out is removed."
    )
    based_on: BasedOn = None


class CallMethod(Arguments):
    id: Id
    method: Id
    args: list[Any] | None = None


# Dicts rather than models, since an `apply` has many of them.
_EXACT = ConfigDict(strict=True, extra="forbid")


@with_config(_EXACT)
class CreateComponentOp(TypedDict):
    tool: Literal["create_component"]
    args: CreateComponent


@with_config(_EXACT)
class CreateInstanceOp(TypedDict):
    tool: Literal["create_instance"]
    args: CreateInstance


@with_config(_EXACT)
class RemoveComponentOp(TypedDict):
    tool: Literal["remove_component"]
    args: RemoveComponent


@with_config(_EXACT)
class MoveComponentOp(TypedDict):
    tool: Literal["move_component"]
    args: MoveComponent


@with_config(_EXACT)
class SetInstancePropertiesOp(TypedDict):
    tool: Literal["set_instance_properties"]
    args: SetInstanceProperties


@with_config(_EXACT)
class PatchInstancePropertiesOp(TypedDict):
    tool: Literal["patch_instance_properties"]
    args: PatchInstanceProperties


@with_config(_EXACT)
class ReplaceComponentOp(TypedDict):
    tool: Literal["replace_component"]
    args: ReplaceComponent


@with_config(_EXACT)
class CallMethodOp(TypedDict):
    tool: Literal["call_method"]
    args: CallMethod


Write = (
    CreateComponent
    | CreateInstance
    | RemoveComponent
    | MoveComponent
    | SetInstanceProperties
    | PatchInstanceProperties
    | ReplaceComponent
    | CallMethod
)
WriteOp = Annotated[
    CreateComponentOp
    | CreateInstanceOp
    | RemoveComponentOp
    | MoveComponentOp
    | SetInstancePropertiesOp
    | PatchInstancePropertiesOp
    | ReplaceComponentOp
    | CallMethodOp,
    Field(discriminator="tool"),
]


class Page(Arguments):
    cursor: Cursor = None
    limit: Limit = None


@lru_cache
def _adapter_for(kind: Any) -> TypeAdapter[Any]:
    """Making one takes as long as a write does."""
    return TypeAdapter(kind)


def require(value: Any, kind: Any, field: str) -> None:
    """Check an argument of a method that is no tool."""
    try:
        _adapter_for(kind).validate_python(value, strict=True)
    except ValidationError as error:
        raise refusal_for(error, field) from None


def refusal_for(
    error: ValidationError, prefix: str = "", model: type[BaseModel] | None = None
) -> Refused:
    """The first fault that pydantic found, naming its field. `model` lets it name the right one."""
    faults = error.errors(include_url=False, include_input=False)
    # A misspelt name also shows as a missing one, and is the better clue.
    fault = next((each for each in faults if each["type"] == "extra_forbidden"), faults[0])
    field = prefix
    for step, previous in zip(fault["loc"], (None, *fault["loc"]), strict=False):
        if isinstance(step, int):
            field += f"[{step}]"
        elif not (isinstance(previous, int) and step.endswith(_OP_TAG_ENDINGS)):
            field += f".{step}"
    field = field.lstrip(".")[:MAX_NAME_CHARS] or "args"
    reason, problem = "invalid-arguments", fault["msg"]
    if fault["type"] == "extra_forbidden":
        problem = "no such argument" + (_right_name(model, fault["loc"], faults) if model else "")
    elif fault["type"] in ("model_type", "dict_type"):
        problem = "must be an object"
    elif fault["type"] == "union_tag_invalid":
        reason = "unknown-tool"
        problem = f"an op's tool is one of {fault['ctx']['expected_tags']}"
    elif fault["type"] == "too_long" and fault["loc"] == ("ops",):
        reason = "max-ops-per-transaction"
    return Refused(reason, f"{field}: {problem}.", field=field)


def _right_name(model: type[BaseModel], location: tuple[str | int, ...], faults: list[Any]) -> str:
    """A name that is spelt much the same, or else the one that is missing; then all of them."""
    parent, wrong = location[:-1], to_camel(str(location[-1])[:MAX_NAME_CHARS])
    if not (names := names_at(model, parent)):
        return ""
    missing = [
        each["loc"][-1]
        for each in faults
        if each["type"] == "missing" and each["loc"][:-1] == parent
    ]
    close = difflib.get_close_matches(wrong, names, 1, cutoff=0.75)
    meant = close or (missing if len(missing) == 1 else [])
    hint = f" Did you mean {meant[0]}?" if meant else ""
    return f".{hint} The arguments are {', '.join(names)}"


# Pydantic puts the tool's name into the location of a fault in an op.
_OP_TAG_ENDINGS = ("_component", "_instance", "_properties", "_method")
