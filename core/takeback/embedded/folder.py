"""The server's files: `redis/` in the data folder, open to its owner alone."""

import hashlib
import json
import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path

from takeback.embedded.program import Release, programs
from takeback.errors import ConfigurationError

SOCKET = "redis.sock"
LOCK = "redis.lock"
LOG = "redis.log"
PID = "redis.pid"
_MAKER = "made-by.json"
# The limit is 104 bytes on macOS and 108 on Linux.
_LONGEST_SOCKET_PATH = 100


def server_folder(data_dir: str | os.PathLike[str]) -> Path:
    if sys.platform == "win32":
        raise ConfigurationError(
            "The embedded server needs Linux, macOS or WSL. Set redis_url (TAKEBACK_REDIS_URL) to "
            "a Redis server."
        )
    return Path(data_dir).resolve() / "redis"


def socket_path(data_dir: str | os.PathLike[str]) -> Path:
    """Where clients connect: in the server's folder, through a link if its path is too long."""
    folder = server_folder(data_dir)
    return (_shortcut(folder) or folder) / SOCKET


def prepare(folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    _make_private(folder)
    if shortcut := _shortcut(folder):
        _make_private(shortcut.parent)
        with suppress(FileExistsError):
            shortcut.symlink_to(folder)


def free_bytes(data_dir: str | os.PathLike[str]) -> int:
    return shutil.disk_usage(data_dir).free


def remove_shortcut(folder: Path) -> None:
    if shortcut := _shortcut(folder):
        shortcut.unlink(missing_ok=True)


def choose_program(folder: Path) -> tuple[Path, Release]:
    """A program that can read what the folder holds."""
    maker = _maker(folder)
    unfit = []
    for path, release in programs():
        if maker is None or release.reads_data_of(maker):
            return path, release
        unfit.append(f"{path} is {release}")
    raise ConfigurationError(
        f"The data in {folder} was written by {maker}, but {' and '.join(unfit)}, which cannot "
        f"read it. Put {maker} or newer on PATH, or choose another data_dir."
    )


def record_maker(folder: Path, release: Release) -> None:
    if _maker(folder) == release:
        return
    draft = folder / f"{_MAKER}.new"
    with draft.open("w") as file:
        json.dump(release._asdict(), file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / _MAKER)


def _maker(folder: Path) -> Release | None:
    try:
        record = json.loads((folder / _MAKER).read_bytes())
        major, minor = record["version"]
        return Release(record["product"], (int(major), int(minor)))
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise ConfigurationError(
            f"{folder / _MAKER} is damaged. Delete it, if the same server is still on PATH."
        ) from None


def _shortcut(folder: Path) -> Path | None:
    if len(os.fsencode(folder / SOCKET)) <= _LONGEST_SOCKET_PATH:
        return None
    # The link is in /tmp and not in TMPDIR, whose own path may be too long.
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:24]
    return Path(f"/tmp/takeback-{os.getuid()}", name)


def _make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
        raise ConfigurationError(
            f"The embedded server needs {folder} to be a folder of your own, "
            "not a link or another user's."
        )
    if status.st_mode & 0o077:
        folder.chmod(0o700)
