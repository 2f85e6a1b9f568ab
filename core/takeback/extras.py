"""Features whose packages are optional, and what to tell a user who lacks them."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from takeback.errors import ConfigurationError


class MissingExtra(ConfigurationError):
    """Its text ends with a command to run, so it must be shown as it is."""


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Put this around a feature's imports. One that fails then says how to install `extra`."""
    try:
        yield
    except ImportError as error:
        if (error.name or "").startswith("takeback"):
            raise
        raise MissingExtra(
            f"{feature} needs the [{extra}] extra ({error}). Install it with: {_pip_line(extra)}"
        ) from None


def _pip_line(extra: str) -> str:
    """The command that adds `extra` to this environment, from wherever Takeback came."""
    from importlib.metadata import distribution

    installed = distribution("takeback")
    if (installed.read_text("INSTALLER") or "").strip() == "uv":
        pip = ["uv", "pip", "install", "--python", sys.executable]
    else:
        pip = [sys.executable, "-m", "pip", "install"]
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    words = [*pip, *_requirement(origin, extra, installed.version)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _requirement(origin: dict[str, Any], extra: str, version: str) -> list[str]:
    """`origin` is the installer's record of a path or URL, as in PEP 610."""
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    url = origin.get("url", "")
    path = url2pathname(urlsplit(url).path)
    if not url or (url.startswith("file:") and not Path(path).exists()):
        # The installed copy satisfies this, so pip fetches only the extra's packages.
        return [f"takeback[{extra}]=={version}"]
    if origin.get("dir_info", {}).get("editable"):
        return ["-e", f"{path}[{extra}]"]
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if subdirectory := origin.get("subdirectory"):
        url += f"#subdirectory={subdirectory}"
    return [f"takeback[{extra}] @ {url}"]
