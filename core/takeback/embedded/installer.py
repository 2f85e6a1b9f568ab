"""Installs Redis from conda-forge: `python installer.py VERSION FOLDER`.

This runs as a child process, because rattler's threads can abort the interpreter as it exits. For
the same reason, success is a file named `complete` in the folder, and not the exit code.
"""

import asyncio
import fcntl
import shutil
import sys
import tempfile
from pathlib import Path

import rattler


async def _download(version: str, prefix: Path) -> None:
    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        records = await rattler.solve(
            ["conda-forge"],
            [f"redis-server =={version}"],
            gateway=rattler.Gateway(cache_dir=Path(downloads, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, cache_dir=Path(downloads, "packages"), show_progress=False
        )


def _install(version: str, prefix: Path) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / "install.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(_download(version, prefix))
            (prefix / "complete").touch()


if __name__ == "__main__":
    try:
        _install(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:  # rattler's errors share no base class
        sys.exit(" ".join(str(error).split()))
