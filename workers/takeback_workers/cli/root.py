"""Puts the commands together, and turns whatever they raise into a message and an exit code."""

import os
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from takeback_workers.children import END_WITH_PARENT, end_with_parent
from takeback_workers.cli import tools
from takeback_workers.cli.exits import ExitCode, Failure


def _sets(variable: str) -> Callable[[str | None], None]:
    # Options become variables. Child processes inherit those, and `ps` does not show a password in
    # them.
    def set_variable(value: str | None) -> None:
        if value == "":
            raise typer.BadParameter("it is empty.")
        if value is not None:
            os.environ[variable] = value

    return set_variable


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"takeback {version('takeback')}")
        raise typer.Exit


def _global_options(
    url: Annotated[
        str | None,
        typer.Option(
            "--url",
            metavar="URL",
            help="Redis. Default: TAKEBACK_REDIS_URL, else the embedded server.",
            callback=_sets("TAKEBACK_REDIS_URL"),
            expose_value=False,
        ),
    ] = None,
    config: Annotated[
        str | None,
        typer.Option(
            "--config",
            metavar="FILE",
            help="A TOML settings file. Default: TAKEBACK_CONFIG.",
            callback=_sets("TAKEBACK_CONFIG"),
            expose_value=False,
        ),
    ] = None,
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
    is_child: Annotated[bool, typer.Option(END_WITH_PARENT, hidden=True)] = False,
) -> None:
    """Undo, redo, save and replay for AI agents that change a shared, live component tree."""
    if is_child:
        end_with_parent()


def _program() -> typer.Typer:
    return typer.Typer(
        callback=_global_options, add_completion=False, rich_markup_mode=None, no_args_is_help=True
    )


def every_command() -> typer.Typer:
    from takeback_workers.cli import (
        apps,
        archives,
        history,
        operations,
        past,
        processes,
        recovering,
        tokens,
        writing,
    )

    program = _program()
    for module in (operations, history, writing, past, recovering, tools, processes):
        program.add_typer(module.commands)
    program.add_typer(apps.commands, name="app")
    program.add_typer(archives.commands, name="archive")
    program.add_typer(past.checkpoint_commands, name="checkpoint")
    program.add_typer(tokens.commands, name="token")
    return program


def _commands_for(args: Sequence[str]) -> typer.Typer:
    """Scripts run `call` over and over, so it does without all that it can.

    It waits neither for the other commands to be built, nor for Pydantic to look for plugins in
    every installed package.
    """
    if not args or args[0] != "call":
        return every_command()
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    program = _program()
    program.add_typer(tools.commands)
    return program


def _accept_after_command(group: TyperGroup, options: list[Any]) -> None:
    for command in group.commands.values():
        if isinstance(command, TyperGroup):
            _accept_after_command(command, options)
        else:
            command.params.extend(options)


def run(args: Sequence[str]) -> int:
    group = typer.main.get_group(_commands_for(args))
    _accept_after_command(group, [each for each in group.params if each.name in ("url", "config")])
    try:
        with group.make_context("takeback", list(args)) as context:
            group.invoke(context)
    except typer.Exit as ending:
        return ending.exit_code
    except typer.Abort:
        return ExitCode.INTERRUPTED
    except BrokenPipeError:
        raise
    except Exception as error:
        return _report(error)
    return ExitCode.DONE


def _report(error: Exception) -> ExitCode:
    from takeback.extras import MissingExtra
    from takeback_workers.cli.terminal import console, warn
    from takeback_workers.text import plain_lines, without_passwords

    if isinstance(error, typer.TyperException):
        # Typer's wording has lines of its own, and may quote what was typed.
        message = plain_lines(without_passwords(error.format_message()))
        console(stderr=True).print(message, soft_wrap=True)
        if (context := getattr(error, "ctx", None)) and "Usage:" not in error.format_message():
            warn(f"See '{context.command_path} --help'.")
        return ExitCode.BAD_INPUT
    message, code = _explain(error)
    if not isinstance(error, MissingExtra):
        message = without_passwords(message)
    warn(("Error: ", "bold red"), message)
    for each in error.lines if isinstance(error, Failure) else ():
        warn(f"  {each}")
    return code


def _explain(error: Exception) -> tuple[str, ExitCode]:
    if isinstance(error, Failure):
        return str(error), error.code
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror or error}", ExitCode.BAD_INPUT

    from takeback import ConfigurationError, TakebackError, Unavailable

    if isinstance(error, ConfigurationError):
        return str(error), ExitCode.BAD_INPUT
    if isinstance(error, Unavailable):
        return str(error), ExitCode.UNAVAILABLE
    if isinstance(error, TakebackError):
        return str(error), ExitCode.REFUSED
    raise error
