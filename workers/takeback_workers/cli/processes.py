"""The commands that run until they are stopped."""

from typing import Annotated

import typer

from takeback_workers.cli.exits import ExitCode, Failure

commands = typer.Typer()

Host = Annotated[
    str, typer.Option(help="Address to listen on. Any but loopback needs credentials.")
]


def _port(about: str) -> object:
    return typer.Option(min=0, max=65535, help=about, metavar="PORT")


GatewayPort = Annotated[int | None, _port("Default: the gateway_port setting, 8081.")]
DashboardPort = Annotated[int | None, _port("Default: the dashboard_port setting, 9181.")]
ApiPort = Annotated[int | None, _port("Default: the api_port setting, 8780.")]
Admin = Annotated[bool, typer.Option("--admin", help="Offer the admin tools too.")]


def _start_logging() -> None:
    from takeback_workers.cli.terminal import start_logging

    start_logging("%(asctime)s %(levelname)s %(message)s")


@commands.command()
def worker(
    burst: Annotated[bool, typer.Option("--burst", help="Stop when no job is left.")] = False,
) -> None:
    """Run replay jobs and the periodic sweep."""
    import takeback
    from takeback_workers.worker import run

    _start_logging()
    with takeback.connect() as client:
        run(client, burst)


@commands.command()
def gateway(
    host: Host = "127.0.0.1",
    port: GatewayPort = None,
) -> None:
    """Stand in for Neo.mjs's Neural Link Bridge."""
    from takeback.extras import needs_extra
    from takeback.settings import load_settings

    with needs_extra("gateway", "`takeback gateway`"):
        from takeback_workers.gateway import run

    _start_logging()
    settings = load_settings(gateway_port=port)
    run(settings, host, settings.gateway_port)


@commands.command("page-module")
def page_module() -> None:
    """Print the module that the gateway loads into pages, to serve it under a strict CSP."""
    from takeback_workers.neo import source

    print(source.page_module().text, end="")


@commands.command()
def dashboard(
    host: Host = "127.0.0.1",
    port: DashboardPort = None,
) -> None:
    """Serve the operations dashboard."""
    from takeback.extras import needs_extra
    from takeback.settings import load_settings

    with needs_extra("dashboard", "`takeback dashboard`"):
        from takeback_workers.dashboard import run

    _start_logging()
    settings = load_settings(dashboard_port=port)
    run(settings, host, settings.dashboard_port)


@commands.command()
def mcp(
    app: Annotated[str | None, typer.Option(help="The one app to work on.")] = None,
    http: Annotated[bool, typer.Option("--http", help="Streamable HTTP, not stdio.")] = False,
    host: Host = "127.0.0.1",
    port: Annotated[int, _port("Port to listen on, with --http.")] = 8765,
    admin: Admin = False,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer no write.")] = False,
) -> None:
    """Serve the tools to an agent over MCP."""
    from takeback import ConfigurationError, Refused
    from takeback.extras import needs_extra
    from takeback.internal import require_name
    from takeback.settings import load_settings
    from takeback_workers.service import Offer

    with needs_extra("mcp", "`takeback mcp`"):
        from takeback_workers.mcp_server import stdio
        from takeback_workers.web import server

    _start_logging()
    settings = load_settings()
    names = {"app": app, "agent_id": settings.agent_id, "session_id": settings.session_id}
    try:
        for field, name in names.items():
            if name is not None:
                require_name(name, field)
    except Refused as refusal:
        raise ConfigurationError(refusal.message) from None
    offer = Offer(app, admin, read_only)
    if http:
        server.require_key(settings)
        server.run(settings, offer, host, port, only_mcp=True)
    else:
        stdio.run(settings, offer)


@commands.command()
def api(
    host: Host = "127.0.0.1",
    port: ApiPort = None,
    admin: Admin = False,
    locked_without_key: Annotated[
        bool,
        typer.Option(
            "--locked-without-key", help="With no token_public_key, start and let nobody in."
        ),
    ] = False,
) -> None:
    """Serve the HTTP API: the tools, live events, and MCP."""
    from takeback.extras import needs_extra
    from takeback.settings import load_settings
    from takeback_workers.service import Offer

    with needs_extra("api", "`takeback api`"):
        from takeback_workers.web import server

    _start_logging()
    settings = load_settings(api_port=port)
    if not locked_without_key:
        server.require_key(settings)
    server.run(settings, Offer(admin=admin), host, settings.api_port)


@commands.command("as-agent", context_settings={"allow_interspersed_args": False})
def as_agent(
    agent: Annotated[str, typer.Argument(help="With a token, the agent that it was signed for.")],
    command: Annotated[list[str], typer.Argument(help="An MCP server, with its arguments.")],
) -> None:
    """Start an MCP server as a writer that the same harness's other servers share."""
    import os

    from takeback_workers.one_writer import environment_for

    try:
        os.execvpe(command[0], command, os.environ | environment_for(agent))
    except OSError as error:
        raise Failure(f"Cannot run {command[0]}: {error.strerror}.", ExitCode.BAD_INPUT) from None


@commands.command()
def serve(
    host: Host = "127.0.0.1",
    gateway_port: GatewayPort = None,
    dashboard_port: DashboardPort = None,
    api_port: ApiPort = None,
) -> None:
    """Run a worker, the gateway, the dashboard and, if a key is set, the API."""
    import contextlib
    import importlib
    import time

    import takeback
    from takeback.extras import needs_extra
    from takeback_workers.children import child
    from takeback_workers.signals import interrupted_by_signals

    # A missing package or a bad setting is reported once, here, rather than by each process.
    with needs_extra("gateway,dashboard", "`takeback serve`"):
        importlib.import_module("takeback_workers.gateway")
        importlib.import_module("takeback_workers.dashboard")
    with takeback.connect(
        gateway_port=gateway_port, dashboard_port=dashboard_port, api_port=api_port
    ) as client:
        settings = client.settings
    ports = {"gateway": settings.gateway_port, "dashboard": settings.dashboard_port}
    if settings.token_public_key:
        with needs_extra("api", "`takeback serve` with a key"):
            importlib.import_module("takeback_workers.web.server")
        ports["api"] = settings.api_port
    with (
        contextlib.suppress(KeyboardInterrupt),
        interrupted_by_signals(),
        contextlib.ExitStack() as children,
    ):
        running = {
            name: children.enter_context(child(name, "--host", host, "--port", str(port)))
            for name, port in ports.items()
        }
        # The worker is stopped first, so that its last job can still reach a page.
        running["worker"] = children.enter_context(child("worker"))
        while not (ended := [name for name, each in running.items() if each.poll() is not None]):
            time.sleep(0.1)
        raise Failure(f"The {ended[0]} ended, so the others were stopped.", ExitCode.REFUSED)
