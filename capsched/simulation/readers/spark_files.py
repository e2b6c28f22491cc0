"""The lines of the event logs in a folder, such as a copy of `spark.eventLog.dir`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Final

from capsched.config.files import refusal
from capsched.model.errors import Source
from capsched.simulation.readers.files import (
    MAX_WORKLOAD_BYTES,
    UNPACKING_ERRORS,
    unpacking,
    why_not_unpacked,
)
from capsched.simulation.readers.history import Skip

Lines = Iterator[tuple[bytes, Source]]

_ROLLING: Final = "eventlog_v2_"
_PART: Final = re.compile(r"events_(\d+)_")


def logs_in(folder: Path) -> Iterator[tuple[Source, Lines]]:
    """Each is a file, or a folder of the parts of a rolling log."""
    try:
        is_one = folder.resolve().name.startswith(_ROLLING)
        for path in [folder] if is_one else sorted(folder.iterdir()):
            if path is folder or not path.name.startswith("."):  # Hadoop's checksums
                yield Source(str(path)), _lines(_parts(path) if path.is_dir() else [path])
    except OSError as error:
        message = f"cannot be read: {error.strerror}"
        raise refusal("unreadable-file", message, Source(str(error.filename))) from None


def numbered(lines: Iterable[bytes], file: str) -> Lines:
    return ((line, Source(file, number)) for number, line in enumerate(lines, 1))


def _parts(folder: Path) -> list[Path]:
    numbers = {path: int(part[1]) for path in folder.iterdir() if (part := _PART.match(path.name))}
    return sorted(numbers, key=numbers.__getitem__)


def _lines(files: list[Path]) -> Lines:
    for file in files:
        if why := why_not_unpacked(file.name):
            raise Skip(why)
        try:
            with file.open("rb") as packed, unpacking(packed, file.name) as stream:
                lines = iter(partial(stream.readline, MAX_WORKLOAD_BYTES), b"")
                yield from numbered(lines, str(file))
        except UNPACKING_ERRORS as error:
            raise refusal(
                "unreadable-file", f"cannot be read: {error}", Source(str(file))
            ) from None
