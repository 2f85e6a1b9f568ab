"""`takeback api` in a process of its own, tokens for it, and a reader of its event stream."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager

import httpx2
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from takeback import Scope
from takeback_workers.web.tokens import sign_token
from tests.support.waiting import wait_for

KEY = Ed25519PrivateKey.generate()
PUBLIC_KEY = KEY.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def variables(settings):
    return {
        f"TAKEBACK_{name.upper()}": value if isinstance(value, str) else json.dumps(value)
        for name, value in settings.items()
    }


def bearer(agent_id, key=KEY, lifetime=3600, **scope):
    return {"Authorization": f"Bearer {sign_token(agent_id, key, lifetime, Scope(**scope))}"}


class ApiNode:
    def __init__(self, settings, *options, port=0):
        self._settings = {"token_public_key": PUBLIC_KEY, **settings}
        self._options = options
        self.port = port

    def start(self):
        command = [sys.executable, "-m", "takeback_workers", "api", "--port", str(self.port)]
        environment = os.environ | variables(self._settings)
        self.process = subprocess.Popen(
            [*command, *self._options], env=environment, stderr=self._log
        )
        starts = self.log().count("The API is at")
        wait_for(lambda: self.log().count("The API is at") > starts, timeout=60)
        self.url, self.port = re.findall(r"(http://127\.0\.0\.1:(\d+))", self.log())[-1]
        self.port = int(self.port)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        return os.pread(self._log.fileno(), 2**20, 0).decode()

    def __enter__(self):
        self._log = tempfile.TemporaryFile("ab+")
        self.http = httpx2.Client(trust_env=False, timeout=30)
        self.start()
        return self

    def __exit__(self, error, *_):
        with self._log, closing(self.http):
            self.process.terminate()
            try:
                code = self.process.wait(15)
            finally:
                self.kill()
            assert error or (code == 0 and "Traceback" not in self.log()), self.log()

    def post(self, tool, headers, /, **arguments):
        return self.http.post(f"{self.url}/tools/{tool}", json=arguments, headers=headers)

    @contextmanager
    def events(self, headers, **query):
        with self.http.stream("GET", f"{self.url}/events", params=query, headers=headers) as reply:
            assert reply.status_code == 200, reply.read()
            yield read_events(reply.iter_bytes())


def read_events(chunks):
    """Yields each event's id and its data."""
    unfinished = b""
    for chunk in chunks:
        *frames, unfinished = (unfinished + chunk).split(b"\n\n")
        for frame in frames:
            fields = dict(line.partition(b": ")[::2] for line in frame.split(b"\n"))
            if b"data" in fields:
                yield fields[b"id"].decode(), json.loads(fields[b"data"])
