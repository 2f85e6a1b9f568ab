"""`takeback app ...`"""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from takeback_workers.cli import choosing, common
from takeback_workers.cli.common import AsJson, Yes

if TYPE_CHECKING:
    from takeback.results import AppInfo

commands = typer.Typer(help="Create, configure, list, show and delete apps.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The app's name.")]
_LOCKS_HELP = (
    "session: a lock lasts until its writer lets go. transaction: it ends with the commit."
)
LockRule = Literal["session", "transaction"]
JournalMaxBytes = Annotated[
    int | None, typer.Option(min=1, metavar="BYTES", help="How much history the app keeps.")
]


@commands.command()
def create(
    name: Name,
    tree: Annotated[
        str | None, typer.Option(metavar="FILE", help="Its first tree, as JSON; - is stdin.")
    ] = None,
    shape: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|JSON",
            help="Where the tree keeps its children: neo, adaptive-card, json-render, a2ui, or a"
            " declaration. Default: recognised from the tree.",
        ),
    ] = None,
    policy: Annotated[
        str | None, typer.Option(metavar="NAME", help="The policy that every write must pass.")
    ] = None,
    locks: Annotated[LockRule, typer.Option(help=_LOCKS_HELP)] = "session",
    journal_max_bytes: JournalMaxBytes = None,
    as_json: AsJson = False,
) -> None:
    """Create an app. One that exists stays as it is."""
    from takeback.internal import NEO
    from takeback_workers.cli import documents
    from takeback_workers.cli.terminal import say, show_json
    from takeback_workers.text import count

    with common.connect(as_json) as client:
        declared = None if shape is None else documents.read_shape(shape)
        document = documents.Document(None, declared or NEO)
        if tree is not None:
            document = documents.read_document(tree, declared)
        common.require_lasting_server(client)
        created = client.create_app(
            name,
            document.content,
            shape=document.shape.declared,
            policy=policy,
            locks=locks,
            journal_max_bytes=journal_max_bytes,
        )
        app = client.describe_app(name)
        notes = list(documents.notes_on(document, client.settings)) if created else []
    if as_json:
        about = {"shape": app.shape, "components": app.components, "notes": document.notes + notes}
        show_json({"ok": True, "name": name, "created": created, **about})
    elif created:
        made = f"Created {name}, with {count(app.components or 0, 'component')}."
        for sentence in (*document.notes, made, *notes):
            say(sentence)
    else:
        say(f"{name} exists already, and stays as it is.")


@commands.command()
def configure(
    name: Name,
    locks: Annotated[LockRule | None, typer.Option(help=_LOCKS_HELP)] = None,
    journal_max_bytes: JournalMaxBytes = None,
    as_json: AsJson = False,
) -> None:
    """Change an app's own settings, and show them. A smaller journal loses its oldest history."""
    from takeback_workers.cli.terminal import show_json, show_table

    with common.connect(as_json) as client:
        if locks or journal_max_bytes:
            client.configure_app(name, locks=locks, journal_max_bytes=journal_max_bytes)
        app = client.describe_app(name)
    if as_json:
        show_json({"ok": True, "locks": app.lock_rule, "journalMaxBytes": app.journal_max_bytes})
    else:
        # An app that 0.1.0 made stores no size until its next write.
        most = app.journal_max_bytes or "not set yet"
        journal = f"{most} ({app.journal_bytes} in use)"
        show_table((), [("locks", app.lock_rule), ("journal_max_bytes", journal)])


def _home(app: "AppInfo") -> str:
    return ("hosted" if app.online else "hosted, offline") if app.hosted else "in Redis"


@commands.command("list")
def list_apps(as_json: AsJson = False) -> None:
    """List the apps."""
    from takeback_workers.cli.terminal import say, show_json, show_table

    with common.connect(as_json) as client:
        apps = client.describe_apps()
    if as_json:
        show_json([app.model_dump(by_alias=True) for app in apps])
    elif not apps:
        say("No apps yet. Make one with: takeback app create NAME")
    else:
        header = ("App", "Tree", "Components", "Sessions", "Locks", "Policy", "Page")
        rows = [
            (
                app.name,
                _home(app),
                app.components,
                app.sessions,
                app.locks,
                app.policy,
                app.app_name,
            )
            for app in apps
        ]
        shown = len(header) if any(app.app_name for app in apps) else -1
        show_table(header[:shown], (row[:shown] for row in rows))


@commands.command()
def show(
    name: Name,
    root: Annotated[str | None, typer.Option(metavar="ID", help="Start at this component.")] = None,
    depth: Annotated[int | None, typer.Option(min=1, metavar="N", help="Levels to show.")] = None,
    at: choosing.At = None,
    as_json: AsJson = False,
) -> None:
    """Draw an app's tree with its locks, and list its writers."""
    from takeback.internal import shape_of
    from takeback_workers.cli import terminal
    from takeback_workers.cli.drawing import tree_lines, when, who
    from takeback_workers.text import count

    then = choosing.point(at)
    with common.connect(as_json) as client:
        app = client.describe_app(name)
        # Writers and locks belong to the present.
        writers, locks = ([], []) if then else (client.list_writers(name), client.list_locks(name))
        reader = common.operator(client, name)
        tree = None
        if app.online or then:
            tree = reader.get_component_tree(root, depth, False, nested=not as_json, at=then).tree
    if as_json:
        terminal.show_json(
            {
                "app": app.model_dump(by_alias=True),
                "tree": tree,
                "writers": [each.model_dump(by_alias=True) for each in writers],
                "locks": [each.model_dump(by_alias=True) for each in locks],
            }
        )
        return
    policy = f", policy {app.policy}" if app.policy else ""
    now = f"{count(app.sessions, 'session')}, revision {app.revision}"
    state = f"as it was at {at}" if then else now
    shape = shape_of(app.shape)
    shaped = "" if shape.plain else f", shape {shape}"
    terminal.say((name, "bold"), f": {_home(app)}, {state}{shaped}{policy}")
    if tree is not None:
        notes = {lock.path[-1]: [(f"  locked by {who(lock.writer)}", "yellow")] for lock in locks}
        terminal.say()
        terminal.show(tree_lines(tree, shape, notes))
    if writers:
        terminal.say()
        terminal.show_table(
            ("Writer", "Undo", "Redo", "Locks", "Open transaction", "Expires"),
            (
                (who(w.writer), w.committed, w.redo, w.locks, w.open_tx_id, when(w.expires_at))
                for w in writers
            ),
        )


@commands.command()
def relist(as_json: AsJson = False) -> None:
    """Put apps back in the list of apps, where `status` finds some missing."""
    from takeback.internal import relist_apps
    from takeback_workers.cli.terminal import say, show_json

    with common.connect(as_json) as client:
        names = relist_apps(client.transport, client.settings)
    if as_json:
        show_json({"ok": True, "relisted": names})
    else:
        say(f"Listed again: {', '.join(names)}." if names else "Every app is in the list.")


@commands.command()
def delete(name: Name, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete an app with its tree, sessions and history. Archives stay."""
    from takeback_workers.cli.terminal import say, show_json

    with common.connect(as_json) as client:
        client.describe_app(name)
        common.confirm(f"Delete {name} with its tree, sessions and history, for good?", yes)
        client.delete_app(name)
    if as_json:
        show_json({"ok": True})
    else:
        say(f"Deleted {name}.")
