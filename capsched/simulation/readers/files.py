"""From a path to bytes, text or JSON objects, within a limit."""

from __future__ import annotations

import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Iterator
from typing import BinaryIO, Final

from capsched.config.files import read_bytes, refusal
from capsched.model.errors import Source

STANDARD_INPUT: Final = "-"
MAX_WORKLOAD_BYTES: Final = 256 * 2**20

_NAME_IT: Final = "name its encoding, as in --encoding utf-16 or cp1252"
_NOT_SPACE: Final = re.compile(r"\S")


def name_of(path: str | os.PathLike[str]) -> str:
    """What messages call it."""
    return "<stdin>" if path == STANDARD_INPUT else os.fspath(path)


def read_unpacked(path: str | os.PathLike[str]) -> bytes:
    """The content of standard input, or of a file: unpacked if its name ends in `.gz`."""
    file = name_of(path)
    if path == STANDARD_INPUT:
        return _read_within_limit(sys.stdin.buffer, file, "read") if sys.stdin else b""
    content = read_bytes(file, MAX_WORKLOAD_BYTES)
    if not file.lower().endswith(".gz"):
        return content
    with gzip.open(io.BytesIO(content)) as packed:
        return _read_within_limit(packed, file, "unpacked")


def _read_within_limit(stream: BinaryIO | gzip.GzipFile, file: str, done: str) -> bytes:
    try:
        content = stream.read(MAX_WORKLOAD_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise refusal("unreadable-file", f"cannot be {done}: {error}", Source(file)) from None
    if len(content) > MAX_WORKLOAD_BYTES:
        message = f"holds more than the limit of {MAX_WORKLOAD_BYTES // 2**20} MiB"
        raise refusal("too-large", message, Source(file))
    return content


def decode(content: bytes, file: str, encoding: str = "UTF-8", advice: str = _NAME_IT) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        source = Source(file, content.count(b"\n", 0, error.start) + 1)
        raise refusal("encoding", f"is not {encoding} text; {advice}", source) from None
    except (LookupError, ValueError) as error:
        raise refusal("encoding", f"--encoding: {error}", Source(file)) from None


def json_values(text: str, file: str) -> Iterator[tuple[object, Source]]:
    """JSON values that follow one another, as Hadoop writes traces, each with its first line."""
    decoder = json.JSONDecoder()
    line, counted, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            value, end = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            source = Source(file, error.lineno)
            raise refusal("syntax", f"not valid JSON: {error.msg}", source) from None
        except (RecursionError, ValueError):
            message = "this JSON is nested too deeply or holds too long a number"
            raise refusal("too-large", message, Source(file, line)) from None
        yield value, Source(file, line)
