"""The case of docs/explanation/comparison.md in LangGraph. Needs `pip install langgraph`."""

import operator
from typing import Annotated, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph


class State(TypedDict):
    page: Annotated[dict, operator.or_]


live_page = {}


def agent(change):
    def step(state):
        live_page.update(change)  # what a tool call does outside the graph
        return {"page": change}

    return step


builder = StateGraph(State).add_edge(START, "a")
builder.add_sequence([("a", agent({"title": "by A"})), ("b", agent({"footer": "by B"}))])
graph = builder.compile(checkpointer=InMemorySaver())
thread = {"configurable": {"thread_id": "1"}}
graph.invoke({"page": {}}, thread)

before_a = next(each for each in graph.get_state_history(thread) if each.next == ("a",))
fork = graph.update_state(before_a.config, {"page": {}})
print("the state, back before A:", graph.get_state(fork).values)
print("the page outside the graph:", live_page)
print("resumed from there:", graph.invoke(None, fork))
