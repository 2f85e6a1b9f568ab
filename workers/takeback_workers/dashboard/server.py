"""Putting the dashboard together, and serving it."""

import contextlib
import logging

import waitress
from flask import Flask

from takeback import ConfigurationError, Settings, Unavailable
from takeback_workers.dashboard import display, failures, guard, monitoring, pages, queues
from takeback_workers.dashboard.backend import Backend
from takeback_workers.dashboard.urls import NameConverter
from takeback_workers.signals import interrupted_by_signals
from takeback_workers.web.origins import url_host

log = logging.getLogger("takeback.dashboard")

_THREADS = 8


def create_app(backend: Backend, host: str = "127.0.0.1") -> Flask:
    app = Flask(__package__)
    app.url_map.converters["name"] = NameConverter
    app.extensions["takeback"] = backend
    display.install(app)
    guard.install(app, backend.settings, host)
    for blueprint in (*pages.BLUEPRINTS, monitoring.blueprint, failures.blueprint):
        app.register_blueprint(blueprint)
    queues.install(app)
    return app


def run(settings: Settings, host: str = "127.0.0.1", port: int = 9181) -> None:
    """Block until SIGINT, SIGTERM or SIGHUP."""
    with (
        contextlib.suppress(KeyboardInterrupt),
        interrupted_by_signals(),
        contextlib.closing(Backend(settings)) as backend,
    ):
        app = create_app(backend, host)
        try:
            backend.client()
        except Unavailable as outage:
            # An outage is when the dashboard is wanted most.
            log.warning("Starting without Redis. %s", outage)
        try:
            server = waitress.create_server(
                app,
                host=host,
                port=port,
                threads=_THREADS,
                max_request_body_size=settings.max_transaction_bytes,
                ident="takeback",
            )
        except (OSError, ValueError) as error:
            raise ConfigurationError(
                f"The dashboard cannot listen on {host!r}, port {port}: {error}"
            ) from None
        with contextlib.closing(server):
            # A name with several addresses gives a server of another class.
            bound = getattr(server, "effective_listen", None)
            address, port = bound[0] if bound else (server.effective_host, server.effective_port)
            log.info("The dashboard is at http://%s:%s/", url_host(address), port)
            server.run()
