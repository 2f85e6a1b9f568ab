"""Which pages and agents are connected, to this gateway or another, and what agents are told."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from takeback_workers.neo.frames import Json, encode

Event = list[Any]
"""One of `page app name`, `page-gone app`, `notice app message`, `agent id session` and
`agent-gone id session`."""

MOST_STANDING_NOTICES = 64


@dataclass
class PageEntry:
    gateway: str
    name: str
    standing: dict[str, Json] = field(default_factory=dict)
    """Its registration and its windows, which an agent that comes later needs as well."""

    def note(self, message: Json) -> None:
        match message:
            case {"method": "register"}:
                self.standing["register"] = message
            case {"method": "window_connected", "params": {"windowId": window}}:
                if len(self.standing) < MOST_STANDING_NOTICES:
                    self.standing[f"window {window}"] = message
            case {"method": "window_disconnected", "params": {"windowId": window}}:
                self.standing.pop(f"window {window}", None)


class Directory:
    def __init__(self, tell_agents: Callable[[Json], None]) -> None:
        self._tell_agents = tell_agents
        self.pages: dict[str, PageEntry] = {}
        self.agents: dict[tuple[str, str], str] = {}
        """The gateway of each connected writer."""

    def apply(self, gateway: str, event: Event) -> None:
        match event:
            case ["page", app, name]:
                self.pages[app] = PageEntry(gateway, name)
                self._tell_agents(_connected(app, name))
            case ["page-gone", app] if self._holds(gateway, app):
                # While it is still listed, since its name decides who may hear of it.
                self._tell_agents({"type": "app_disconnected", "appWorkerId": app})
                del self.pages[app]
            case ["notice", app, message] if self._holds(gateway, app):
                self.pages[app].note(message)
                self._tell_agents(app_message(app, message))
            case ["agent", agent_id, session_id]:
                self.agents[agent_id, session_id] = gateway
                self._tell_agents({"type": "agent_connected", "agentId": agent_id})
            case ["agent-gone", agent_id, session] if (
                self.agents.get((agent_id, session)) == gateway
            ):
                del self.agents[agent_id, session]
                self._tell_agents({"type": "agent_disconnected", "agentId": agent_id})

    def state_of(self, gateway: str) -> list[Event]:
        """The events that lead from nothing to what one gateway has now."""
        events: list[Event] = [["agent", *who] for who, at in self.agents.items() if at == gateway]
        for app, page in self.pages.items():
            if page.gateway == gateway:
                events.append(["page", app, page.name])
                events += [["notice", app, message] for message in page.standing.values()]
        return events

    def replace(self, gateway: str, state: list[Event]) -> None:
        """Catch up with a gateway's state, telling agents only of the difference."""
        known, current = ({encode(e): e for e in each} for each in (self.state_of(gateway), state))
        for key, event in known.items():
            if event[0] == "page" and key not in current:
                self.apply(gateway, ["page-gone", event[1]])
            elif event[0] == "agent" and key not in current:
                self.apply(gateway, ["agent-gone", *event[1:]])
        for key, event in current.items():
            if key not in known:
                self.apply(gateway, event)

    def page_named(self, name: str) -> str | None:
        """The id of the page that has this id, or is the only one with this `appName`."""
        if name in self.pages:
            return name
        named = [app for app, page in self.pages.items() if page.name == name]
        return named[0] if len(named) == 1 else None

    def greeting(self) -> Iterator[Json]:
        for app, page in self.pages.items():
            yield _connected(app, page.name)
            yield from (app_message(app, message) for message in page.standing.values())

    def _holds(self, gateway: str, app: str) -> bool:
        return app in self.pages and self.pages[app].gateway == gateway


def app_message(app: str, message: Json) -> Json:
    return {"type": "app_message", "appWorkerId": app, "message": message}


def _connected(app: str, name: str) -> Json:
    return {"type": "app_connected", "appWorkerId": app, "appName": name}
