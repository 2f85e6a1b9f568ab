"""How a tool is declared. Dispatch, MCP, the command line, the docs and Python's methods follow."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from takeback.model.answers import Answer
from takeback.model.arguments import Arguments
from takeback.model.values import Json
from takeback.store.context import Call
from takeback.store.flow import Flow

Tier = Literal["read", "write-locked", "admin"]
ToolFlow = Callable[[Call, Any], Flow[Json]]
F = TypeVar("F", bound=ToolFlow)

RECORDED = "recorded: joins the open transaction, or is one"


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    flow: ToolFlow
    arguments: type[Arguments]
    result: type[Answer]
    tier: Tier
    summary: str
    role: str
    """Its part in transactions, as the reference page words it."""
    flag: str | None
    """The field of its answer that a refusal has too, as false."""
    destructive: bool
    """Whether it may overwrite or remove something, rather than only add."""
    needs_app: bool
    positional: Sequence[str]
    """The optional arguments that its Python method also takes by position, in this order."""
    required: Sequence[str]
    """Arguments that the flow itself insists on, so that its Python method has no default."""
    falsy_on: str | None
    """The refusal that its Python method returns as a falsy result, rather than raises."""
    starts_job: bool
    """Whether its Python method returns a job that can be waited for."""

    @property
    def firewall(self) -> bool:
        """Whether a generated payload, such as a model's tool call, may drive it."""
        return self.tier != "admin"


declared: dict[str, Tool] = {}


def tool(
    result: type[Answer],
    tier: Tier,
    *,
    role: str = "none",
    flag: str | None = None,
    destructive: bool = False,
    needs_app: bool = True,
    positional: Sequence[str] = (),
    required: Sequence[str] = (),
    falsy_on: str | None = None,
    starts_job: bool = False,
) -> Callable[[F], F]:
    """Declare `def name(call: Call, args: ItsArguments) -> Flow[Json]` a tool.

    The first paragraph of the flow's docstring is what models and people read about the tool. The
    flow returns the answer as camelCase JSON, in the shape of `result`. `Tool` explains the
    options. Run `make generate` afterwards.
    """

    def declare(flow: F) -> F:
        name, text = flow.__name__, inspect.getdoc(flow) or ""
        if name in declared:
            raise ValueError(f"There are two tools called {name}.")
        declared[name] = Tool(
            name=name,
            flow=flow,
            arguments=flow.__annotations__["args"],
            result=result,
            tier=tier,
            summary=" ".join(text.partition("\n\n")[0].split()),
            role=role,
            flag=flag,
            destructive=destructive,
            needs_app=needs_app,
            positional=positional,
            required=required,
            falsy_on=falsy_on,
            starts_job=starts_job,
        )
        return flow

    return declare
