"""Lint and type-check the page module. With `--write`, format it first."""

import subprocess
import sys
from pathlib import Path

from tests.support.neo_install import TOOLS, Missing, install_tools

MODULE = Path(__file__).parents[2] / "workers" / "takeback_workers" / "neo" / "page"


def main(options):
    install_tools()
    programs = TOOLS / "node_modules" / ".bin"
    commands = [
        [programs / "biome", "check", "--error-on-warnings", *options],
        [programs / "tsc", "--project", "."],
    ]
    return max(subprocess.call(command, cwd=MODULE) for command in commands)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except Missing as missing:
        sys.exit(str(missing))
