"""Three scripted agents build an Adaptive Card, which a page shows live: `make example`."""

import argparse
import socket
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import uvicorn
from agents import EMPTY_CARD, build_card
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

import takeback
from takeback_workers.web.api import Api
from takeback_workers.web.tokens import sign_token

APP = "trip"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument("--pause", type=float, default=1.2, help="seconds between two steps")
    options = parser.parse_args()

    key = Ed25519PrivateKey.generate()
    public_key = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    # A namespace of its own keeps the example apart from your apps.
    client = takeback.connect(namespace="takeback-example", token_public_key=public_key.decode())
    client.delete_app(APP)
    # An agent's locks end with its transaction, so none stands in the way of the Undo button.
    client.create_app(APP, EMPTY_CARD, shape="adaptive-card", locks="transaction")

    page = StaticFiles(directory=Path(__file__).parent / "page", html=True)
    site = Starlette(routes=[Mount("/api", Api(client.settings)), Mount("/", page)])
    listener = socket.create_server(("127.0.0.1", 0))
    # A browser sends no server what follows the #, so the token gets into no log.
    token = sign_token("you", key, lifetime=86_400, scope=takeback.Scope(apps=[APP]))
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/#token={token}"
    print(f"Open this, in two tabs if you like. Ctrl-C ends it.\n{address}", flush=True)
    if not options.no_browser:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    threading.Thread(target=build_card, args=[client, APP, options.pause], daemon=True).start()
    # An event stream never ends by itself, so the server must not wait for it when it stops.
    config = uvicorn.Config(site, log_level="critical", timeout_graceful_shutdown=1)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main()
