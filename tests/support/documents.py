"""A small document in each shape, with the oddities that its format allows."""

import itertools

from takeback import Settings
from takeback.model.shapes import flatten_document, shape_of

CARD = {
    "type": "AdaptiveCard",
    "id": "card",
    "version": "1.5",
    "body": [
        {"type": "TextBlock", "text": "Order 17", "id": "heading", "fallback": "drop"},
        {
            "type": "Container",
            "id": "details",
            "items": [
                {"type": "Input.Text", "id": "note"},
                {
                    "type": "RichTextBlock",
                    "id": "rich",
                    "inlines": ["Due ", {"type": "TextRun", "id": "day", "text": "today"}, "."],
                },
            ],
            "selectAction": {"type": "Action.OpenUrl", "id": "open", "url": "https://shop.example"},
            "style": "emphasis",
        },
        {"type": "Container", "id": "empty", "items": []},
    ],
    "actions": [
        {"type": "Action.Submit", "id": "send", "title": "Accept"},
        {"type": "Action.Submit", "id": "send", "title": "Decline"},
        {
            "type": "Action.ShowCard",
            "id": "more",
            "card": {"type": "AdaptiveCard", "id": "inner", "body": []},
            "title": "More",
        },
    ],
}

JSON_RENDER = {
    "root": "page",
    "elements": {
        "page": {
            "key": "page",
            "type": "Stack",
            "props": {"gap": 2},
            "children": ["panel", "total"],
            "slots": {"header": ["title"]},
        },
        "panel": {"type": "Card", "props": {"title": "Orders"}, "children": ["table"]},
        "table": {"type": "Table", "id": 7, "props": {"rows": {"$state": "/orders"}}},
        "total": {"key": "total", "type": "Metric", "props": {"label": "Total"}, "children": []},
        "title": {"type": "Heading", "props": {"text": "Shop"}},
    },
    "state": {"orders": []},
}

A2UI = {
    "surfaceId": "shop",
    "components": [
        {"id": "root", "component": "Column", "children": ["box", "later", "tabs", "label"]},
        {"id": "box", "component": "Card", "child": "orders"},
        {"id": "orders", "component": "List", "children": {"path": "/o", "componentId": "line"}},
        {"id": "line", "component": "Text", "text": {"path": "name"}},
        {
            "id": "tabs",
            "component": "Tabs",
            "tabs": [{"title": "Pay", "child": "pay"}, {"title": "Help", "child": "help"}],
        },
        {"component": "Button", "id": "pay", "child": "label"},
        {"id": "help", "component": "Row", "children": []},
        {"id": "label", "component": "Text", "text": "Pay now"},
        {"id": "spare", "component": "Divider"},
    ],
}

BLOCKS_SHAPE = {"children": ["blocks", "elements"]}
BLOCKS = {
    "id": "message",
    "channel": "orders",
    "blocks": [
        {"type": "section", "id": "intro", "text": {"type": "mrkdwn", "text": "*New order*"}},
        {"type": "actions", "id": "bar", "elements": [{"type": "button", "id": "ship"}, None]},
    ],
}

TOOLBAR = {
    "id": "bar",
    "ntype": "toolbar",
    "items": [{"id": "back", "ntype": "button"}, "->", {"id": "next", "ntype": "button"}, "->"],
}

EVERY = {
    "adaptive-card": ("adaptive-card", CARD),
    "json-render": ("json-render", JSON_RENDER),
    "a2ui": ("a2ui", A2UI),
    "blocks": (BLOCKS_SHAPE, BLOCKS),
    "neo": ("neo", TOOLBAR),
}
SLOTS = {
    "adaptive-card": ["body", "items", "inlines", "card", "fallback", "refresh/action"],
    "json-render": ["children", "slots/header", "slots/footer", "$unattached"],
    "a2ui": ["children", "child", "tabs/0/child", "tabs/1/child", "$unattached"],
    "blocks": ["blocks", "elements"],
    "neo": ["items"],
}
"""Some of each kind that the shape has."""

SETTINGS = Settings()
ROOM = 10**7


def new_ids():
    numbers = itertools.count(1)
    return lambda: f"new-{next(numbers)}"


def load(document, shape):
    return flatten_document(document, "tree", SETTINGS, ROOM, new_ids(), shape_of(shape))


def document_of(writer):
    return writer.get_component_tree(lean=False).tree


def by_id(surface):
    return {component["id"]: component for component in surface["components"]}


def unordered(document):
    """With the components of a flat document sorted, since their order is not kept."""
    if "components" in document:
        return {**document, "components": sorted(by_id(document).items())}
    if "elements" in document:
        return {**document, "elements": sorted(document["elements"].items())}
    return document
