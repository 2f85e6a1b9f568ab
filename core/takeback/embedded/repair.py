"""Repairing the end of the append-only file (AOF), which a power cut can leave damaged.

The file is a series of commands, and a script's commands stand between MULTI and EXEC. A write is
synced before it is acknowledged, so a damaged last write was never acknowledged and can go. Damage
with intact commands after it is another matter, and is left for a person.
"""

import logging
import mmap
import os
import re
import shutil
import time
from pathlib import Path

from takeback.errors import Unavailable

log = logging.getLogger("takeback.embedded")

_COMMAND = re.compile(rb"\*(\d+)\r\n\$\d+\r\n([A-Za-z]+)\r\n")
_ARGUMENT = re.compile(rb"\$(\d+)\r\n")


def repair_tail(folder: Path) -> None:
    """Cut a damaged end off the newest file, keeping a copy. No server may be running."""
    aof = _newest_file(folder / "appendonlydir")
    if aof is None or not (size := aof.stat().st_size):
        return
    with aof.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        whole_writes_end, damage = _scan(data)
        is_tail = not _COMMAND.search(data, damage + 1)
    if whole_writes_end == size:
        return
    if not is_tail:
        raise Unavailable(
            f"The embedded server's file {aof} is damaged at byte {damage:,}, with later writes "
            "after that, so it was left alone. Restore a backup, or copy the folder and run "
            "`redis-check-aof --fix` on the file, which drops everything from the damage on."
        )
    copy = folder / f"{aof.name}.damaged-{time.time_ns() // 10**6}"
    try:
        shutil.copy(aof, copy)
    except OSError:
        copy.unlink(missing_ok=True)
        raise
    os.truncate(aof, whole_writes_end)
    log.warning(
        "The embedded server's append-only file had a damaged end, as after a power cut. It was "
        "repaired by dropping its last %d bytes. A copy from before is at %s",
        size - whole_writes_end,
        copy,
    )


def _newest_file(folder: Path) -> Path | None:
    manifest = folder / "appendonly.aof.manifest"
    if not manifest.exists():
        return None
    names = re.findall(r"^file (\S+) seq \d+ type i", manifest.read_text("latin-1"), re.MULTILINE)
    return folder / names[-1] if names else None


def _scan(data: mmap.mmap) -> tuple[int, int]:
    """Where the last whole write ends, and where the last whole command ends."""
    whole_writes_end = position = 0
    in_transaction = False
    while command := _COMMAND.match(data, position):
        end = _after_arguments(data, command.end(), int(command[1]) - 1)
        if end is None:
            break
        position = end
        name = command[2].upper()
        in_transaction = name == b"MULTI" or (in_transaction and name != b"EXEC")
        if not in_transaction:
            whole_writes_end = position
    return whole_writes_end, position


def _after_arguments(data: mmap.mmap, position: int, count: int) -> int | None:
    for _ in range(count):
        argument = _ARGUMENT.match(data, position)
        if not argument:
            return None
        position = argument.end() + int(argument[1]) + 2
        if data[position - 2 : position] != b"\r\n":
            return None
    return position
