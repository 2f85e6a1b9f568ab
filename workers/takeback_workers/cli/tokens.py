"""`takeback token ...`"""

import importlib
import os
from typing import Annotated

import typer

from takeback_workers.cli import common
from takeback_workers.cli.exits import Failure

commands = typer.Typer(help="Make a key, and agents' tokens.", no_args_is_help=True)

_DAY = 86_400


@commands.callback()
def _require_cryptography() -> None:
    from takeback.extras import needs_extra

    with needs_extra("gateway", "`takeback token`"):
        importlib.import_module("cryptography")


@commands.command()
def keygen(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Where to put the private key.")],
) -> None:
    """Make a key, and print its public half for the token_public_key setting."""
    from cryptography.hazmat.primitives import serialization as formats
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    key, pem = Ed25519PrivateKey.generate(), formats.Encoding.PEM
    # Never overwrite a key, and make the file unreadable to others from the start.
    with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
        stream.write(key.private_bytes(pem, formats.PrivateFormat.PKCS8, formats.NoEncryption()))
    public = key.public_key().public_bytes(pem, formats.PublicFormat.SubjectPublicKeyInfo)
    print(public.decode(), end="")


@commands.command()
def sign(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="The agent's id.")],
    key: Annotated[str, typer.Option(metavar="FILE", help="The private key; - is stdin.")],
    lifetime: Annotated[
        int, typer.Option(min=1, max=3650 * _DAY, metavar="SECONDS", help="How long it is good.")
    ] = _DAY,
    apps: Annotated[
        list[str] | None,
        typer.Option("--app", metavar="PATTERN", help="Only apps like this: 'acme-*'. Repeatable."),
    ] = None,
    subtree: Annotated[
        str | None, typer.Option(metavar="ID", help="Write only in this component.")
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Write nothing.")] = False,
) -> None:
    """Print an agent's token, for the API, the gateway or MCP over HTTP."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    from takeback import Scope
    from takeback.internal import require_name
    from takeback_workers.web.tokens import sign_token

    try:
        private_key = load_pem_private_key(common.read_file(key), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        private_key = None
    if not isinstance(private_key, Ed25519PrivateKey):
        raise Failure(f"--key: {key} is not an unencrypted Ed25519 private key in PEM.")
    scope = Scope(apps or None, subtree, read_only)
    print(sign_token(require_name(agent, "AGENT"), private_key, lifetime, scope))
