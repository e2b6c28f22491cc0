"""Workloads and nodes from files. Formats differ only in their reader."""

from __future__ import annotations

import os
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from attrs import evolve, frozen

from capsched import SchedulerConfig
from capsched.config.files import refusal
from capsched.diagnosis.resource_manager.document import Document
from capsched.model.errors import Problem, Source
from capsched.simulation.readers import (
    kubectl,
    node_managers,
    node_table,
    resource_manager,
    sls,
    spark,
    swf,
    table,
    workload_yaml,
)
from capsched.simulation.readers.columns import Column
from capsched.simulation.readers.files import (
    STANDARD_INPUT,
    decode,
    json_values,
    name_of,
    read_unpacked,
)
from capsched.simulation.readers.formats import format_of, is_manifest
from capsched.simulation.readers.history import History
from capsched.simulation.readers.spark_files import logs_in, numbered
from capsched.simulation.workload import Node, Workload


@frozen
class Cluster:
    nodes: tuple[Node, ...]
    warnings: tuple[Problem, ...] = ()


def load_nodes(path: str | os.PathLike[str]) -> Cluster:
    """Read a table, the list of kubectl or a ResourceManager, an SLS file or a workload's."""
    file, content = name_of(path), read_unpacked(path)
    if is_manifest(content):
        return Cluster(*kubectl.read_yaml(content, file))
    if (file_format := format_of(file, content)) != "yaml":
        text = decode(content, file, advice="save it as UTF-8")
        if file_format != "json":
            return Cluster(*node_table.read_nodes(text, file))
        values = list(json_values(text, file))
        if values and _has_key(values[0][0], "rack"):
            return Cluster(*sls.read_nodes(values))
        if values and _has_key(values[0][0], "kind", "items"):
            return Cluster(*kubectl.read_json(values, text, file))
        if values and node_managers.is_reply(values[0][0]):
            return Cluster(*node_managers.read_nodes(Document.of(*values[0])))
        if values and _has_key(values[0][0], "apps"):
            message = "lists applications; a ResourceManager's nodes are at /ws/v1/cluster/nodes"
            raise refusal("no-nodes", message, values[0][1])
    return Cluster(*workload_yaml.read_nodes(content, file))


def load_workload(
    path: str | os.PathLike[str],
    cluster: Cluster | None = None,
    *,
    file_format: str | None = None,
    columns: Mapping[str, Column] | None = None,
    maximum_allocation: Mapping[str, int] | None = None,
    encoding: str | None = None,
    recorded_on: SchedulerConfig | None = None,
) -> Workload:
    """Read a workload, a trace or a history; `InputError` has all that is wrong with it.

    `cluster` replaces the file's own nodes. The jobs of a history are split to fit its nodes and
    `maximum_allocation`, which is as in `SchedulerConfig`. The path `-` is standard input,
    and a folder holds Spark's event logs.
    `recorded_on` are the queues under which a ResourceManager's history ran, whose limits tell
    which applications were throttled.
    """
    is_folder = path != STANDARD_INPUT and os.path.isdir(path)  # noqa: PTH112  # it never raises
    file, content = name_of(path), b"" if is_folder else read_unpacked(path)
    if encoding is not None:
        content = decode(content, file, encoding).encode(errors="replace")
    nodes = cluster.nodes if cluster else None
    reading = _Reading(file, content, nodes, maximum_allocation or {}, recorded_on)
    match file_format or format_of(file, content, has_columns=bool(columns)):
        case _ if is_folder:
            workload = spark.read_logs(logs_in(Path(path)), reading.history())
        case "spark":
            lines = numbered(content.splitlines(), file)
            workload = spark.read_logs([(Source(file, 1), lines)], reading.history())
        case "swf":
            workload = swf.read_swf(reading.text(), columns or {}, reading.history())
        case "csv":
            workload = table.read_table(reading.text(), columns or {}, reading.history())
        case "json":
            workload = _read_json(reading)
        case _:
            workload = workload_yaml.read_workload(reading.content, file, nodes)
    return evolve(workload, warnings=cluster.warnings + workload.warnings) if cluster else workload


@frozen
class _Reading:
    file: str
    content: bytes
    nodes: tuple[Node, ...] | None
    maximum_allocation: Mapping[str, int]
    recorded_on: SchedulerConfig | None

    def text(self) -> str:
        return decode(self.content, self.file)

    def history(self) -> History:
        if self.nodes is None:
            message = "a history has no nodes of its own; give them with --nodes"
            raise refusal("no-nodes", message, Source(self.file))
        return History(self.file, self.nodes, self.maximum_allocation, self.recorded_on)


def _has_key(value: object, *keys: str) -> bool:
    return isinstance(value, dict) and any(key in value for key in keys)


def _read_json(reading: _Reading) -> Workload:
    rest = json_values(reading.text(), reading.file)
    first = next(rest, None)
    if first is None:
        raise refusal("empty-file", "is empty", Source(reading.file))
    value, source = first
    if _has_key(value, "apps"):
        return resource_manager.read_applications(chain([first], rest), reading.history())
    if _has_key(value, "jobID", "num.nodes", "job.tasks", "job.start.ms", "am.type"):
        return sls.read_trace(chain([first], rest), reading.file, reading.nodes)
    if _has_key(value, "applications"):
        return workload_yaml.read_workload(reading.content, reading.file, reading.nodes)
    message = "is not a workload, an SLS or Rumen trace, or a ResourceManager's application list"
    if _has_key(value, "rack", "nodes"):
        message += "; it lists nodes, so pass it to --nodes"
    raise refusal("unknown-format", message, source)
