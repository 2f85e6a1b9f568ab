"""Finding a server program, or installing one."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import platformdirs

from takeback.errors import ConfigurationError

PINNED_VERSION = "8.8.0"
_INSTALLER = Path(__file__).with_name("installer.py")
_OLDEST = (7, 0)
_LAST_REDIS_THAT_VALKEY_READS = (7, 2)


class Release(NamedTuple):
    product: str
    version: tuple[int, int]

    def __str__(self) -> str:
        return f"{self.product} {self.version[0]}.{self.version[1]}"

    def reads_data_of(self, maker: "Release") -> bool:
        if self.product == maker.product:
            return self.version >= maker.version
        return maker.product == "Redis" and maker.version <= _LAST_REDIS_THAT_VALKEY_READS


def find_server() -> Path:
    """`redis-server` or `valkey-server` 7+ from PATH, else our own copy, installed if need be."""
    return next(programs())[0]


def programs() -> Iterator[tuple[Path, Release]]:
    """The usable programs, best first. There is at least one."""
    prefix = platformdirs.user_cache_path("takeback") / f"redis-{PINNED_VERSION}"
    own_copy = prefix / "bin" / "redis-server"
    found = False
    for name in ("redis-server", "valkey-server"):
        path = shutil.which(name)
        if path and (release := _release_of(Path(path))) and release.version >= _OLDEST:
            found = True
            yield Path(path).absolute(), release
    if not (prefix / "complete").exists():
        if found:
            return
        _install(prefix)
    if release := _release_of(own_copy):
        yield own_copy, release
    elif not found:
        raise ConfigurationError(f"{own_copy} does not run. Delete {prefix} to install it again.")


def _release_of(program: Path) -> Release | None:
    try:
        banner = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    except OSError:
        return None
    match = re.search(r" v=(\d+)\.(\d+)", banner)
    if not match:
        return None
    product = "Redis" if banner.startswith("Redis") else "Valkey"
    return Release(product, (int(match[1]), int(match[2])))


def _install(prefix: Path) -> None:
    print(
        f"takeback: no redis-server 7+ on PATH; installing Redis {PINNED_VERSION} "
        f"from conda-forge into {prefix}",
        file=sys.stderr,
    )
    installer = subprocess.run(
        [sys.executable, "-P", _INSTALLER, PINNED_VERSION, prefix],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if not (prefix / "complete").exists():
        cause = installer.stderr.strip().rpartition("\n")[2] or f"exit code {installer.returncode}"
        raise ConfigurationError(
            f"No redis-server 7+ is on PATH, and installing one failed: {cause}. "
            "Install Redis or Valkey, or set redis_url (TAKEBACK_REDIS_URL) to a server."
        )
