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
from typing import BinaryIO, Final, cast

import zstandard

from capsched.config.files import read_bytes, refusal
from capsched.model.errors import Source

STANDARD_INPUT: Final = "-"
MAX_WORKLOAD_BYTES: Final = 256 * 2**20

UNPACKING_ERRORS: Final = (OSError, EOFError, zlib.error, zstandard.ZstdError)

_ZSTD: Final = re.compile(r"\.zstd?(\.inprogress|\.compact)?$")
_JAVA_CODEC: Final = re.compile(r"\.(lz4|lzf|snappy)(\.inprogress|\.compact)?$")
_NAME_IT: Final = "name its encoding, as in --encoding utf-16 or cp1252"
_NOT_SPACE: Final = re.compile(r"\S")


def name_of(path: str | os.PathLike[str]) -> str:
    """What messages call it."""
    return "<stdin>" if path == STANDARD_INPUT else os.fspath(path)


def read_unpacked(path: str | os.PathLike[str]) -> bytes:
    """The content of standard input, or of a file: unpacked, if its name says so."""
    file = name_of(path)
    if path == STANDARD_INPUT:
        return _read_within_limit(sys.stdin.buffer, file, "read") if sys.stdin else b""
    if why := why_not_unpacked(file):
        raise refusal("unreadable-file", f"is {why}", Source(file))
    with unpacking(io.BytesIO(read_bytes(file, MAX_WORKLOAD_BYTES)), file) as stream:
        return _read_within_limit(stream, file, "unpacked")


def why_not_unpacked(file: str) -> str | None:
    codec = _JAVA_CODEC.search(file)
    return f"compressed with {codec[1]}; only zstd and gzip are read" if codec else None


def unpacking(stream: BinaryIO, file: str) -> BinaryIO:
    if file.lower().endswith(".gz"):
        return gzip.open(stream)  # type: ignore[return-value]
    if _ZSTD.search(file.lower()):
        reader = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
        return io.BufferedReader(cast("io.RawIOBase", reader))
    return stream


def _read_within_limit(stream: BinaryIO, file: str, done: str) -> bytes:
    try:
        content = stream.read(MAX_WORKLOAD_BYTES + 1)
    except UNPACKING_ERRORS as error:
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


def _with_entries(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Hadoop writes a map as an object that has the key `entry` several times."""
    if len(pairs) > 1 and all(key == "entry" for key, _ in pairs):
        return {"entry": [value for _, value in pairs]}
    return dict(pairs)


def json_values(text: str, file: str) -> Iterator[tuple[object, Source]]:
    """JSON values that follow one another, as Hadoop writes traces, each with its first line."""
    decoder = json.JSONDecoder(object_pairs_hook=_with_entries if '"entry"' in text else None)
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
