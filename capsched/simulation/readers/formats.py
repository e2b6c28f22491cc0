"""Which reader a file is for: by its name or, where that does not tell, by its content."""

from __future__ import annotations

import re
from pathlib import PurePath
from typing import Final

from capsched.config.files import refusal
from capsched.model.errors import Source

FORMATS: Final = ("yaml", "json", "swf", "csv", "spark")

_SUFFIXES: Final = {
    ".yaml": "yaml",
    ".yml": "yaml",
    ".json": "json",
    ".jsonl": "json",
    ".swf": "swf",
    ".csv": "csv",
    ".tsv": "csv",
    ".psv": "csv",
}
_KEY: Final = rb"""(?:node|application|event)s?["']? *:"""
# The first that is found decides, and what has none of them is a table.
_SIGNS: Final = {
    "json": re.compile(rb'\A[\s\x80-\xff]*\{\s*"(?!%b\s*[^\s{n])' % _KEY),
    "yaml": re.compile(rb"\A[^\w#{]*\{|^[^\w#\n]*%b[ \t]*[-\[&*#!\n]" % _KEY, re.MULTILINE),
    "swf": re.compile(rb"^ *(?:-?[\d.]+ +){17}-?\d", re.MULTILINE),
}
_SPARK: Final = re.compile(rb'[\s\x80-\xff]*\{ ?"Event" ?:')
_MARKUP: Final = re.compile(rb"[\s\x80-\xff]*<(?:\?xml|!doctype|\w+[\s/]*>\s*<)", re.IGNORECASE)
_MANIFEST: Final = re.compile(rb"""^[\x80-\xff"']{0,4}(?:apiVersion|kind)["']? *:""", re.MULTILINE)


def is_manifest(content: bytes) -> bool:
    """Whether it is Kubernetes' objects in YAML."""
    if _SIGNS["json"].match(content):
        return False
    content = _searchable(content)
    return bool(_MANIFEST.search(content)) and b"\nnodes:" not in b"\n" + content


def format_of(file: str, content: bytes, *, has_columns: bool = False) -> str:
    if _MARKUP.match(content):  # what a browser saves of a ResourceManager's reply
        advice = "ask a ResourceManager for JSON, with the header 'Accept: application/json'"
        message = f"is XML or HTML, from which no jobs or nodes are read; {advice}"
        raise refusal("unknown-format", message, Source(file, 1))
    if _SPARK.match(content):  # under any name
        return "spark"
    if named := _SUFFIXES.get(PurePath(re.sub(r"\.(gz|zstd?)$", "", file.lower())).suffix):
        return named
    content = _searchable(content)
    possible = ["swf"] if has_columns else _SIGNS
    return next((name for name in possible if _SIGNS[name].search(content)), "csv")


def _searchable(content: bytes) -> bytes:
    return content.replace(b"\0", b"").replace(b"\r", b"\n")  # YAML may be UTF-16
