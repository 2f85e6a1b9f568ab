"""Apps whose keys are there but whose names are not in the catalog, as after a partial restore."""

from urllib.parse import unquote

from takeback.settings import Settings
from takeback.store.context import Store
from takeback.transport.command import Command, Transport
from takeback.transport.health import scan_keys


def unlisted_apps(transport: Transport, settings: Settings) -> list[str]:
    store = Store(settings, transport)
    start, end = f"{settings.namespace}:{{".encode(), b"}:meta"
    # An app's name is percent-encoded in its keys, so it has no `@`, which marks shared keys.
    tags = {
        key: key[len(start) : -len(end)] for key in scan_keys(transport, start + b"[^@]*" + end)
    }
    keys = [key for key, tag in tags.items() if b"}" not in tag]
    are_apps = transport.send_all([Command((b"HEXISTS", key, b"app"), key) for key in keys])
    found = {unquote(tags[key]) for key, is_app in zip(keys, are_apps, strict=True) if is_app}
    # Read last, because a new app is listed before its keys are written.
    listed = transport.send(store.on_catalog(b"ZRANGE", b"0", b"-1"))
    return sorted(found - {name.decode() for name in listed})


def relist_apps(transport: Transport, settings: Settings) -> list[str]:
    """Put the unlisted apps back in the catalog, and return their names."""
    store, names = Store(settings, transport), unlisted_apps(transport, settings)
    transport.send_all([store.list_name(name)._replace(replicate=True) for name in names])
    return names
