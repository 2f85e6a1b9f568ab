"""Starting and stopping the server.

Whoever takes the folder's lock starts the server, which inherits the lock and holds it until it
dies. So there is never a second server on the same files, and no stale state after a kill.
"""

import fcntl
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from takeback.embedded import folder as files
from takeback.errors import ConfigurationError, Unavailable
from takeback.settings import Settings

_POLL = 0.005
_STOP_TIMEOUT = 60
# Paths are relative to the folder, so that its name needs no quoting and has no length limit.
_OPTIONS = {
    "port": "0",
    "unixsocket": files.SOCKET,
    "unixsocketperm": "600",
    "daemonize": "yes",
    "pidfile": files.PID,
    "logfile": files.LOG,
    "loglevel": "warning",
    "save": "",
    "appendonly": "yes",
    # With `everysec`, Redis answers before it writes while an fsync is under way, and a kill loses
    # those writes. With `no`, the kernel has every write before it is acknowledged.
    "appendfsync": "no",
    "maxmemory-policy": "noeviction",
}


def ensure_running(settings: Settings) -> str:
    """Start the server unless it is running, wait until it has loaded its data, return its URL."""
    folder = files.server_folder(settings.data_dir)
    address = files.socket_path(settings.data_dir)
    try:
        files.prepare(folder)
        _bring_up(folder, address, settings.socket_timeout)
    except OSError as error:
        raise ConfigurationError(
            f"Bad setting data_dir: cannot use {error.filename or folder}: {error.strerror}."
        ) from None
    return f"unix://{quote(str(address))}"


def running(data_dir: str | os.PathLike[str]) -> bool:
    folder = files.server_folder(data_dir)
    if not (folder / files.LOCK).exists():
        return False
    # Shared, so that two who only look do not take each other for the server.
    with _try_lock(folder, fcntl.LOCK_SH) as lock:
        return lock is None


def connections(settings: Settings) -> int:
    """How many other connections the server has. Whoever holds one would start it again."""
    info = _ask(files.socket_path(settings.data_dir), b"INFO clients", settings.socket_timeout)
    found = re.search(rb"connected_clients:(\d+)", info)
    return int(found[1]) - 1 if found else 0


def stop(data_dir: str | os.PathLike[str]) -> bool:
    """Shut the server down cleanly and wait for its end. False if it was not running."""
    folder = files.server_folder(data_dir)
    deadline = time.monotonic() + _STOP_TIMEOUT
    signalled = None
    while running(data_dir):
        pid = _pid(folder)
        if signalled and pid not in (None, signalled):
            return True  # A client that is still open has started another.
        if pid and not signalled:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
            signalled = pid
        if time.monotonic() > deadline:
            raise Unavailable(f"The embedded server did not stop; see {folder / files.LOG}.")
        time.sleep(_POLL)
    files.remove_shortcut(folder)
    return signalled is not None


def _bring_up(folder: Path, address: Path, timeout: float) -> None:
    deadline = time.monotonic() + max(timeout, 10)
    starts = 0
    while True:
        answer = _ask(address, b"PING", timeout)
        if answer.startswith(b"-LOADING"):
            deadline = time.monotonic() + max(timeout, 10)
        elif answer:
            return
        elif not running(folder.parent):
            if starts == 2:
                raise Unavailable(f"The embedded server stops as it starts. {_last_words(folder)}")
            starts += _start(folder)
            deadline = time.monotonic() + max(timeout, 10)
        elif time.monotonic() > deadline:
            raise Unavailable(
                f"The embedded server (process {_pid(folder)}) does not answer at {address}."
            )
        time.sleep(_POLL)


def _start(folder: Path) -> bool:
    """False if another process got there first."""
    program, release = files.choose_program(folder)
    with _try_lock(folder, fcntl.LOCK_EX) as lock:
        if lock is None:
            return False
        (folder / files.PID).unlink(missing_ok=True)
        files.record_maker(folder, release)
        options = [word for name, value in _OPTIONS.items() for word in (f"--{name}", value)]
        with (folder / files.LOG).open("ab") as log:
            subprocess.run(
                [program, *options],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
                umask=0o077,
                # It outlives this process, whose secrets and locale are none of its business.
                env={"LC_ALL": "C", **_loader_environment()},
            )
    return True


def _loader_environment() -> dict[str, str]:
    wanted = ("PATH", "HOME", "LD_", "DYLD_")
    return {name: value for name, value in os.environ.items() if name.startswith(wanted)}


@contextmanager
def _try_lock(folder: Path, mode: int) -> Iterator[BinaryIO | None]:
    # Closed rather than unlocked: unlocking would take the lock from the server too.
    with (folder / files.LOCK).open("ab") as lock:
        try:
            fcntl.flock(lock, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            yield None
        else:
            yield lock


def _ask(address: Path, command: bytes, timeout: float) -> bytes:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(timeout)
        try:
            connection.connect(os.fspath(address))
            connection.sendall(command + b"\r\n")
            return connection.recv(1024)
        except TimeoutError:
            raise Unavailable(f"The embedded server does not answer at {address}.") from None
        except OSError:
            return b""


def _pid(folder: Path) -> int | None:
    try:
        return int((folder / files.PID).read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _last_words(folder: Path) -> str:
    log = folder / files.LOG
    lines = log.read_text(errors="replace").strip().splitlines()
    return f"{log} ends: {' '.join(lines[-2:])}"
