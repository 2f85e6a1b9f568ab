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
    admin: Annotated[bool, typer.Option("--admin", help="Offer the admin tools too.")] = False,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer no write.")] = False,
) -> None:
    """Serve the tools to an agent over MCP."""
    from takeback.extras import needs_extra
    from takeback.settings import load_settings

    with needs_extra("mcp", "`takeback mcp`"):
        from takeback_workers.mcp_server import run

    _start_logging()
    run(load_settings(), app=app, http=http, host=host, port=port, admin=admin, read_only=read_only)


@commands.command()
def serve(
    host: Host = "127.0.0.1",
    gateway_port: GatewayPort = None,
    dashboard_port: DashboardPort = None,
) -> None:
    """Run a worker, the gateway and the dashboard together."""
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
    with takeback.connect(gateway_port=gateway_port, dashboard_port=dashboard_port) as client:
        settings = client.settings
    listen = ("--host", host, "--port")
    with (
        contextlib.suppress(KeyboardInterrupt),
        interrupted_by_signals(),
        child("gateway", *listen, str(settings.gateway_port)) as the_gateway,
        child("dashboard", *listen, str(settings.dashboard_port)) as the_dashboard,
        # Stopped first, while the job that it drains can still reach its page.
        child("worker") as the_worker,
    ):
        running = {"worker": the_worker, "gateway": the_gateway, "dashboard": the_dashboard}
        while not (ended := [name for name, each in running.items() if each.poll() is not None]):
            time.sleep(0.1)
        raise Failure(f"The {ended[0]} ended, so the others were stopped.", ExitCode.REFUSED)
