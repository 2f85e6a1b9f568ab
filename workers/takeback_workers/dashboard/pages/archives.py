"""Finding, importing, exporting, sharing and replaying archives."""

from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from takeback.internal import is_entry
from takeback.results import Archive, Archives, ArchiveSummary
from takeback_workers.dashboard.backend import backend
from takeback_workers.dashboard.confirmation import preview_or_confirm
from takeback_workers.dashboard.query import PAGE_SIZE, given, paged
from takeback_workers.dashboard.urls import from_segment, to_segment

blueprint = Blueprint("archives", __name__)

_SEARCH_STEP, _SEARCH_STEPS = 1000, 5
_BINDING_FIELDS, _SUGGESTED_IDS = 30, 500
_BINDING = "for."


@blueprint.get("/archives")
def index() -> str:
    if wanted := (given("q") or "").strip().casefold():
        page = _search(wanted, given("cursor"))
    else:
        page = backend().onlooker().list_archives(given("cursor"), PAGE_SIZE)
    return render_template("archives.html", page=page)


def _search(wanted: str, cursor: str | None) -> Archives:
    """Reads on until a page is full, or has cost enough. Its cursor leads to the rest."""
    found: list[ArchiveSummary] = []
    for step in range(_SEARCH_STEPS):
        # A common word fills the page from the first few archives.
        size = _SEARCH_STEP if step else PAGE_SIZE
        page = backend().onlooker().list_archives(cursor, size)
        found += [archive for archive in page.archives if _matches(archive, wanted)]
        cursor = page.cursor
        if cursor is None or len(found) >= PAGE_SIZE:
            break
    return Archives(archives=found, cursor=cursor, total=page.total)


def _matches(archive: ArchiveSummary, wanted: str) -> bool:
    texts = (archive.name, archive.archive_id, archive.app, archive.origin_writer.agent_id)
    return any(wanted in text.casefold() for text in texts if text)


@blueprint.post("/archives")
def import_file() -> ResponseReturnValue:
    if "file" not in request.files:
        abort(HTTPStatus.BAD_REQUEST, "Choose an archive file to import.")
    imported = backend().client().import_archives(request.files["file"].read())
    known = len(imported.archive_ids) - imported.stored
    return redirect(url_for(".index", imported=imported.stored, known=known), HTTPStatus.SEE_OTHER)


@blueprint.get("/archives.json")
@blueprint.get("/archives/<name:archive_id>/export")
def export(archive_id: str | None = None) -> Response:
    text = backend().client().export_archives(archive_id)
    response = Response(text, mimetype="application/json")
    name = to_segment(archive_id or "archives")
    response.headers.set("Content-Disposition", "attachment", filename=f"{name}.json")
    return response


@blueprint.get("/archives/<name:archive_id>")
def show(archive_id: str) -> str:
    archive = backend().onlooker().get_archive(archive_id).archive
    apps = backend().client().list_apps()
    # Live pages come first, and their ids alone would tell the operator nothing.
    app_names = {
        app.name: app.app_name for app in backend().client().describe_apps(apps[:PAGE_SIZE])
    }
    shown = {"apps": apps, "app_names": app_names, "ops": paged(archive.ops)}
    return render_template("archive.html", archive=archive, **shown)


@blueprint.post("/archives/<name:archive_id>/share")
def share(archive_id: str) -> ResponseReturnValue:
    backend().client().share_archive(archive_id, shared=bool(given("shared")))
    return redirect(url_for(".show", archive_id=archive_id), HTTPStatus.SEE_OTHER)


@blueprint.route("/archives/<name:archive_id>/replay", methods=["GET", "POST"])
def replay(archive_id: str) -> ResponseReturnValue:
    archive = backend().onlooker().get_archive(archive_id).archive
    app = backend().client().describe_app(from_segment(given("app") or ""))
    with backend().mirrors.current(backend().client(), app) as mirror:
        tree = mirror.components
        id_map = {
            from_segment(name.removeprefix(_BINDING)): typed if typed in tree else typed.strip()
            for name, typed in request.args.items()
            if name.startswith(_BINDING) and typed.strip()
        }
        # Those that need the operator's attention come first.
        expected = sorted(_expected_ids(archive), key=lambda id: id in tree and id not in id_map)
        bindings = [
            {
                "id": id,
                "field": _BINDING + to_segment(id),
                "missing": id_map.get(id, id) not in tree,
            }
            for id in expected[: len(id_map) + _BINDING_FIELDS]
        ]
        parents_first = sorted(tree, key=lambda id: not tree.slots(id))
        suggested = [id for id in parents_first[:_SUGGESTED_IDS] if not is_entry(id)]
    args = {"archiveId": archive_id, "idMap": id_map}
    shown = {"archive": archive, "bindings": bindings, "suggested": suggested}
    return preview_or_confirm(app, "replay_transaction", args, "replay.html", **shown)


def _expected_ids(archive: Archive) -> list[str]:
    """The components that the archive works on but does not create, parents first."""
    calls = [op.forward.args for op in archive.ops]
    created = {id for args in calls for id in _ids_in(args.get("config"))}
    named = (args.get(name) for name in ("parentId", "id", "componentId") for args in calls)
    return [id for id in dict.fromkeys(named) if id and id not in created]


def _ids_in(config: Any) -> Iterator[str]:
    waiting = [config]
    while waiting:
        match waiting.pop():
            case dict(members):
                if isinstance(members.get("id"), str):
                    yield members["id"]
                waiting.extend(members.values())
            case list(entries):
                waiting.extend(entries)
