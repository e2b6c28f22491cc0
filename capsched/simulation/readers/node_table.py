"""A table of nodes, with a row for each node or kind of node.

A column that is not known by its header is a resource if it holds amounts, and a label if it holds
none. One that holds both is refused: a slip must not turn the GPUs into a label.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Final, NamedTuple

from capsched.config.files import refusal
from capsched.model.errors import InvalidCall, Problem, Source
from capsched.model.quantity import MEMORY, VCORES, parse_amount
from capsched.model.resource import from_units
from capsched.simulation.readers.cells import as_memory, with_decimal_point
from capsched.simulation.readers.columns import Column, plain
from capsched.simulation.readers.delimited import TOTAL, Record, records
from capsched.simulation.readers.fields import Fields, Findings, as_rack, as_text
from capsched.simulation.readers.layout import Layout, find_layout
from capsched.simulation.readers.node_list import NodeList
from capsched.simulation.workload import DEFAULT_RACK, MAX_NODES, Node

MAX_COLUMNS: Final = 100

_SIZES: Final = {
    VCORES: [Column("cpu_milli", "m"), *map(Column, ("vcores", "cpu", "cpus", "vcpus", "cores"))],
    MEMORY: [
        Column(name + written.format(unit), unit)
        for name in ("memory", "mem", "ram")
        for written in ("{}", "({})")
        for unit in ("", "KB", "KiB", "MB", "MiB", "GB", "GiB", "TB", "TiB")
    ],
}
_NAMES: Final = ("name", "node", "node_name", "host", "hostname", "sn")
_KEYS: Final = ("count", "rack", "partition")  # as in the workload YAML
_LABELS: Final = ("model", "zone")  # even if they hold numbers, such as 4090
_AMOUNT: Final = re.compile(r"[-+]?[\d,]{0,40}\.?\d+(?:[eE][-+]?\d+)? ?(?:[KMGTPE]i|[kMGTPE])?")
_NOTHING: Final = re.compile(r"|-|none|n/a|nan|null", re.IGNORECASE)


class _Meaning(NamedTuple):
    kind: str  # key, resource or label
    name: str
    unit: str = ""


_KNOWN: Final = {
    **{plain(header): _Meaning("key", "name") for header in _NAMES},
    **{key: _Meaning("key", key) for key in _KEYS},
    **{label: _Meaning("label", label) for label in _LABELS},
    **{
        plain(column.header): _Meaning("resource", name, column.unit)
        for name, columns in _SIZES.items()
        for column in columns
    },
}


def read_nodes(text: str, file: str) -> tuple[tuple[Node, ...], tuple[Problem, ...]]:
    layout = find_layout(text, _SIZES, {})
    if not layout.width:
        raise refusal("empty-file", "is empty", Source(file))
    top = Source(file, layout.header_line or 1)
    if not layout.places:
        message = (
            "a table of nodes needs a header with cpu or memory, such as name,cpu,memory_gib,gpu; "
            "kubectl get nodes needs -o json or -o yaml"
        )
        raise refusal("missing-column", message, top)
    if layout.width > MAX_COLUMNS:
        raise refusal("too-large", f"has more than the limit of {MAX_COLUMNS} columns", top)
    findings = Findings()
    rows = list(_rows(text, layout, file, findings))
    meanings = _meanings(layout.header, rows, top, findings)
    findings.conclude()
    if not rows:
        raise refusal("no-nodes", "has a header but no nodes", top)
    listed = NodeList()
    for row in rows:
        source = Source(file, row.line)
        cells = {meaning: row.cells[position] for meaning, position in meanings.items()}
        keys = {each.name: cell or None for each, cell in cells.items() if each.kind == "key"}
        entry = Fields(keys, "a node", source, findings)
        entry.require(*keys.keys() & {"name"})
        listed.add(entry, _node(entry, cells, points_may_group=layout.separator == ";"))
    return listed.nodes, findings.conclude()


def _rows(text: str, layout: Layout, file: str, findings: Findings) -> Iterator[Record]:
    """Those that are meant as nodes, each as wide as the header."""
    for count, row in enumerate(records(text, layout.separator, layout.is_job)):
        source, cells = Source(file, row.line), row.cells
        if count > MAX_NODES:
            raise refusal("too-large", f"has more than the limit of {MAX_NODES:,} rows", source)
        if row.is_comment or cells == layout.header:
            continue
        if row.line < layout.header_line:
            if layout.is_job(cells):
                findings.warn("skipped-row", "this row is left out: it is above the header", source)
        elif TOTAL.fullmatch(cells[0]):
            findings.warn("skipped-row", "this row is left out: it holds totals", source)
        elif row.has_stray_quote:
            findings.error("bad-row", "a quote is not closed on this line", source)
        elif len(cells) < layout.width or any(cells[layout.width :]):
            message = f"has {len(cells)} cells but the header has {layout.width}"
            findings.error("bad-row", message, source)
        else:
            yield row


def _meanings(
    header: Sequence[str], rows: Sequence[Record], top: Source, findings: Findings
) -> dict[_Meaning, int]:
    """Each column that has a header, with its position."""
    meanings: dict[_Meaning, int] = {}
    headers: dict[tuple[str, str], str] = {}
    for position, written in enumerate(header):
        cells = {row.line: row.cells[position] for row in rows}
        if not written:
            if any(cells.values()):
                message = f"column {position + 1} is left out: it has no header"
                findings.warn("missing-column", message, top)
            continue
        meaning = _stated(written) or _implied(written, cells, top.file, findings)
        if first := headers.get(meaning[:2]):
            message = f"the columns {first:.70} and {written:.70} both give {meaning.name:.70}"
            findings.error("duplicate-key", f"{message}; keep one, or write label:NAME", top)
        headers[meaning[:2]], meanings[meaning] = written, position
    return meanings


def _stated(header: str) -> _Meaning | None:
    kind, _, name = (part.strip() for part in header.partition(":"))
    if name and kind.lower() == "label":
        return _Meaning("label", name)
    if name and kind.lower() == "resource":
        known = _KNOWN.get(plain(name))
        return known if known and known.kind == "resource" else _Meaning("resource", name)
    return _KNOWN.get(plain(header))


def _implied(header: str, cells: Mapping[int, str], file: str, findings: Findings) -> _Meaning:
    """`cells` are by line."""
    filled = [line for line, cell in cells.items() if not _NOTHING.fullmatch(cell)]
    amounts = [line for line in filled if _AMOUNT.fullmatch(cells[line])]
    words = [line for line in filled if not _AMOUNT.fullmatch(cells[line])]
    name = header.lower()
    if amounts and words:
        odd, usual = (lines[0] for lines in sorted((words, amounts), key=len))
        message = (
            f"column {header:.70} has {cells[odd]!r:.70} here but {cells[usual]!r:.70} on line "
            f"{usual}; a resource has only amounts, and a label may be headed label:{name:.70}"
        )
        findings.error("bad-value", message, Source(file, odd))
    return _Meaning("resource" if amounts else "label", name)


def _node(entry: Fields, cells: Mapping[_Meaning, str], *, points_may_group: bool) -> Node:
    def read(kind: str) -> Fields:
        values = {
            each.name: cell
            for each, cell in cells.items()
            if each.kind == kind and not _NOTHING.fullmatch(cell)
        }
        return Fields(values, "a node", entry.source, entry.findings)

    amounts, labels = read("resource"), read("label")
    parsers: dict[str, Callable[[object], int]] = {
        each.name: partial(_amount, each, points_may_group)
        for each in cells
        if each.kind == "resource"
    }
    amounts.require(*(name for name in parsers if name in _SIZES))
    return Node(
        "",
        from_units({name: amounts.get(name, parse, 0) for name, parse in parsers.items()}),
        entry.get("rack", as_rack, DEFAULT_RACK),
        entry.get("partition", as_text, ""),
        {name: labels.get(name, as_text, "") for name in labels},
    )


def _amount(column: _Meaning, points_may_group: bool, written: object) -> int:
    cell = with_decimal_point(str(written), points_may_group)
    if column.name != MEMORY:
        return parse_amount(column.name, cell + column.unit if _AMOUNT.fullmatch(cell) else cell)
    if not column.unit and cell[-1].isdigit() and _AMOUNT.fullmatch(cell):
        raise InvalidCall(f"{cell:.70} has no unit; head the column memory_mib or memory_gib")
    return parse_amount(MEMORY, int(as_memory(cell, column.unit)[0]))
