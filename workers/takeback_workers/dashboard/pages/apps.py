"""The front page: how the deployment is doing, and its apps."""

import shlex

from flask import Blueprint, render_template

from takeback import Settings
from takeback.results import AppInfo
from takeback_workers.dashboard.backend import backend
from takeback_workers.dashboard.query import given, paged
from takeback_workers.status import read_status
from takeback_workers.text import without_passwords

blueprint = Blueprint("apps", __name__)


@blueprint.get("/")
def index() -> str:
    client = backend().client()
    names = client.list_apps()
    wanted = (given("q") or "").strip().casefold()
    page = paged(_matching(client.describe_apps(), wanted) if wanted else names)
    return render_template(
        "apps.html",
        status=read_status(client),
        app_count=len(names),
        archive_count=backend().onlooker().list_archives(limit=1).total,
        apps=client.describe_apps(page.rows),
        page=page,
        create_command=_create_command(client.settings),
    )


def _matching(apps: list[AppInfo], wanted: str) -> list[str]:
    """A live page is found by its id and by the name that it gave itself."""
    return [
        app.name
        for app in apps
        if wanted in app.name.casefold() or wanted in (app.app_name or "").casefold()
    ]


def _create_command(settings: Settings) -> str:
    """A command that reaches this dashboard's apps from any shell on this machine."""
    words = ["takeback", "app", "create", "my-app"]
    variables = {}
    if settings.namespace != Settings.model_fields["namespace"].default:
        variables["TAKEBACK_NAMESPACE"] = settings.namespace
    if settings.redis_url:
        words += ["--url", without_passwords(settings.redis_url)]
    elif settings.data_dir != Settings.model_construct().data_dir:
        variables["TAKEBACK_DATA_DIR"] = str(settings.data_dir)
    prefix = "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items())
    return prefix + shlex.join(words)
