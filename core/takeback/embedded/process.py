"""Starting and stopping the server.

Whoever takes the folder's lock starts the server, which inherits the lock and holds it until it
dies. So there is never a second server on the same files, and no stale state after a kill.
"""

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
from takeback.embedded.repair import repair_tail
from takeback.errors import ConfigurationError, Unavailable
from takeback.settings import Settings

_POLL = 0.005
_STOP_TIMEOUT = 60
_LEAST_FREE_BYTES = 64 * 1024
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
    # Redis would cut a damaged end off without a word. `repair_tail` keeps a copy, and says so.
    "aof-load-truncated": "no",
    "maxmemory-policy": "noeviction",
}


def ensure_running(settings: Settings) -> str:
    """Start the server unless it is running, wait until it has loaded its data, return its URL."""
    folder = files.server_folder(settings.data_dir)
    address = files.socket_path(settings.data_dir)
    try:
        files.prepare(folder)
        _bring_up(folder, address, settings)
        _adjust(address, settings)
    except OSError as error:
        raise ConfigurationError(
            f"Bad setting data_dir: cannot use {error.filename or folder}: {error.strerror}."
        ) from None
    return f"unix://{quote(str(address))}"


def running(data_dir: str | os.PathLike[str]) -> bool:
    folder = files.server_folder(data_dir)
    if not (folder / files.LOCK).exists():
        return False
    # The lock is shared, so that two processes that only look do not take each other for a server.
    with _try_lock(folder, shared=True) as lock:
        return lock is None


def connections(settings: Settings) -> int:
    """How many other connections the server has. Whoever holds one would start it again."""
    clients = _info(settings.data_dir, "clients", settings.socket_timeout).get("connected_clients")
    return int(clients) - 1 if clients else 0


def disk_is_full(data_dir: str | os.PathLike[str]) -> bool:
    return files.free_bytes(data_dir) < _LEAST_FREE_BYTES


def stop(data_dir: str | os.PathLike[str]) -> bool:
    """Shut the server down cleanly and wait for its end. False if it was not running."""
    folder = files.server_folder(data_dir)
    if _info(data_dir, "persistence", _STOP_TIMEOUT).get("aof_last_write_status") == "err":
        raise Unavailable(
            f"The embedded server holds writes that it could not put in {folder}, so it was left "
            "running. Free some space on that disk, and stop it again."
        )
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


def _adjust(address: Path, settings: Settings) -> None:
    """Fit a running server to this caller and to the disk."""
    # Redis exits when it cannot write what it must sync. On a full disk it is therefore made to
    # refuse writes, by asking for a replica that it never has. Reads then go on.
    change = b"CONFIG SET min-replicas-to-write %d" % disk_is_full(settings.data_dir)
    # One caller's wish for speed must not cost another caller's writes their durability.
    if settings.embedded_fsync == "always":
        change += b" appendfsync always"
    _ask(address, change, settings.socket_timeout)


def _bring_up(folder: Path, address: Path, settings: Settings) -> None:
    timeout = settings.socket_timeout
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
            starts += _start(folder, settings.embedded_fsync, repair=starts > 0)
            deadline = time.monotonic() + max(timeout, 10)
        elif time.monotonic() > deadline:
            raise Unavailable(
                f"The embedded server (process {_pid(folder)}) does not answer at {address}."
            )
        time.sleep(_POLL)


def _start(folder: Path, fsync: str, repair: bool) -> bool:
    """False if another process got there first."""
    program, release = files.choose_program(folder)
    with _try_lock(folder, shared=False) as lock:
        if lock is None:
            return False
        (folder / files.PID).unlink(missing_ok=True)
        files.record_maker(folder, release)
        if repair:
            repair_tail(folder)
        options = [word for name, value in _OPTIONS.items() for word in (f"--{name}", value)]
        with (folder / files.LOG).open("ab") as log:
            subprocess.run(
                [program, *options, "--appendfsync", fsync],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
                umask=0o077,
                # The server outlives this process, so it must not inherit its secrets or locale.
                env={"LC_ALL": "C", **_loader_environment()},
            )
    return True


def _loader_environment() -> dict[str, str]:
    wanted = ("PATH", "HOME", "LD_", "DYLD_")
    return {name: value for name, value in os.environ.items() if name.startswith(wanted)}


@contextmanager
def _try_lock(folder: Path, shared: bool) -> Iterator[BinaryIO | None]:
    import fcntl  # Windows has none, and `import takeback` must work there.

    # The file is closed and never unlocked: unlocking would take the lock from the server too.
    with (folder / files.LOCK).open("ab") as lock:
        try:
            fcntl.flock(lock, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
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
            return connection.recv(65536)
        except TimeoutError:
            raise Unavailable(f"The embedded server does not answer at {address}.") from None
        except OSError:
            return b""


def _info(data_dir: str | os.PathLike[str], section: str, timeout: float) -> dict[str, str]:
    """Empty if no server is running."""
    reply = _ask(files.socket_path(data_dir), f"INFO {section}".encode(), timeout)
    return dict(re.findall(r"(\w+):(\S+)", reply.decode(errors="replace")))


def _pid(folder: Path) -> int | None:
    try:
        return int((folder / files.PID).read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:  # The file is empty while the server starts, and on a full disk.
        return int(_info(folder.parent, "server", _STOP_TIMEOUT).get("process_id", 0)) or None


def _last_words(folder: Path) -> str:
    log = folder / files.LOG
    lines = log.read_text(errors="replace").strip().splitlines()
    # Redis warns about the kernel's settings at every start, which is never the cause.
    causes = [line for line in lines if "WARNING" not in line and "Server initialized" not in line]
    return f"{log} ends: {' '.join(causes[-1:])}"
