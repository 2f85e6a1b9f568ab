"""The agents' script. A real agent would make the same calls, from Python or over MCP."""

import time
from typing import Any

import takeback

Json = dict[str, Any]


def text(words: str, **more: Any) -> Json:
    return {"type": "TextBlock", "text": words, "wrap": True, **more}


def section(name: str, heading: str) -> Json:
    items = [text(heading, weight="bolder", color="accent")]
    return {"type": "Container", "id": name, "style": "emphasis", "items": items}


def line(name: str, what: str, detail: str, price: str) -> Json:
    left = [text(what, id=f"{name}-what"), text(detail, isSubtle=True, spacing="none")]
    columns = [
        {"type": "Column", "width": "stretch", "items": left},
        {"type": "Column", "width": "auto", "items": [text(price, id=f"{name}-price")]},
    ]
    return {"type": "ColumnSet", "id": name, "columns": columns}


def add(parent: str, slot: str, config: Json) -> Json:
    return {
        "tool": "create_component",
        "args": {"parentId": parent, "slot": slot, "config": config},
    }


def change(name: str, **properties: Any) -> Json:
    return {"tool": "set_instance_properties", "args": {"id": name, "properties": properties}}


TITLE = text("New trip", id="title", size="extraLarge", weight="bolder")
EMPTY_CARD = {"type": "AdaptiveCard", "id": "card", "version": "1.5", "body": [TITLE]}
OUT = line("out", "Berlin to Lisbon", "Friday, 07:10 to 09:45", "€129")
BACK = line("back", "Lisbon to Berlin", "Monday, 18:20 to 22:50", "€104")
ROOM = line("room", "Guest house in Alfama", "3 nights, with breakfast", "€315")
NOTE = text("Prices are for one person.", id="note", isSubtle=True)

# Each step: a checkpoint to make first, the agent, the transaction's name, and its ops.
SCRIPT = [
    ("Empty card", "editor", "Name the trip", [change("title", text="A weekend in Lisbon")]),
    (None, "flights", "Start on flights", [add("card", "body", section("flights", "Flights"))]),
    (None, "hotels", "Start on the stay", [add("card", "body", section("stay", "Stay"))]),
    ("Outline", "flights", "Fly out", [add("flights", "items", OUT)]),
    (None, "hotels", "Find a room", [add("stay", "items", ROOM)]),
    (None, "flights", "Fly back", [add("flights", "items", BACK)]),
    ("First draft", "hotels", "Get a discount", [change("room-price", text="€279", color="good")]),
    (None, "editor", "Add a note", [add("card", "body", NOTE)]),
]


def build_card(client: takeback.Client, app: str, pause: float) -> None:
    for checkpoint, agent, name, ops in SCRIPT:
        time.sleep(pause)
        writer = client.writer(app, agent, "example")
        if checkpoint:
            writer.create_checkpoint(checkpoint)
        try:
            writer.apply(ops, name)
        except takeback.Refused as refusal:  # You may have undone what this step builds on.
            print(f"{agent} skips {name!r}: {refusal}")
