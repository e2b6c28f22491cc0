"""`capsched convert`: a queue file in another format, and what that format cannot express."""

from __future__ import annotations

import os
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Final, get_args

import click

from capsched import CapacityScheduler, Resource, SchedulerConfig
from capsched.cli.options import nodes_option, queues_argument, set_option
from capsched.cli.output import print_problems, reporting_bad_input
from capsched.cli.saving import is_same, save
from capsched.config.conversion import Converter, Target
from capsched.config.conversion.to_volcano import Size, Sizes
from capsched.config.files import refusal
from capsched.model.errors import Problem, Source
from capsched.model.resource import to_units
from capsched.simulation import Cluster, load_nodes

_BY_SUFFIX: Final[dict[str, Target]] = {".xml": "xml", ".yaml": "yaml", ".yml": "yaml"}


@click.command(short_help="Write a queue file in another format.")
@queues_argument
@click.option(
    "--to",
    "target",
    type=click.Choice(get_args(Target)),
    help="The format to write. An --output that ends in .xml or .yaml implies it.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(readable=False, dir_okay=False, path_type=Path),
    help="Write a new file instead of standard output.",
)
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
@click.option("--strict", is_flag=True, help="Write nothing and fail if there is any warning.")
@nodes_option
@set_option
def convert(
    *,
    queues: str,
    target: Target | None,
    output: Path | None,
    force: bool,
    strict: bool,
    nodes: str | None,
    overrides: dict[str, str],
) -> None:
    """Write QUEUES as Hadoop XML, queue YAML or Volcano manifests, and warn of what is lost.

    QUEUES is any of those, a Hadoop configuration folder, Ambari's key=value text or EMR's
    classifications. For Volcano, --nodes turns percentages into amounts.
    """
    target = _chosen(target, output)
    if nodes is not None and target != "volcano":
        raise click.UsageError("--nodes is only for --to volcano.")
    with reporting_bad_input(as_json=False):
        converter = Converter(queues, overrides)
        cluster = Cluster(()) if nodes is None else load_nodes(nodes)
        if output is not None:
            _check_output(output, converter.files | {Path(queues), Path(nodes or queues)}, force)
        conversion = converter.convert(target, _sizes(converter.config, cluster, nodes))
        warnings = [*converter.config.warnings, *cluster.warnings, *conversion.losses]
        warnings += _partitions_left_out(cluster, nodes)
        print_problems("warning", warnings)
        if strict and warnings:
            raise refusal("strict", "nothing is written, because of --strict", None)
        if output is None:
            sys.stdout.buffer.write(conversion.text.encode())  # UTF-8 in any locale, as it declares
            sys.stdout.buffer.flush()
        else:
            save({output: conversion.text})
    print_problems("note", conversion.notes)


def _chosen(target: Target | None, output: Path | None) -> Target:
    implied = _BY_SUFFIX.get(output.suffix.lower()) if output else None
    if target and implied and (target == "xml") != (implied == "xml"):
        raise click.UsageError(f"--to {target} does not suit the suffix of --output.")
    if chosen := target or implied:
        return chosen
    raise click.UsageError("Choose a format with --to xml, --to yaml or --to volcano.")


def _sizes(config: SchedulerConfig, cluster: Cluster, file: str | None) -> Sizes | None:
    """Each queue's amounts of the nodes that are in no partition."""
    if file is None:
        return None
    nodes = [node for node in cluster.nodes if not node.partition]
    if not nodes:
        raise refusal("no-nodes", "has no node outside a partition to divide", Source(file))
    scheduler = CapacityScheduler(config)
    for node in nodes:
        scheduler.add_node(node.name, node.resource)
    names = {name for node in nodes for name in to_units(node.resource)}
    return {
        queue.path: Size(
            *(
                {name: to_units(resource).get(name, 0) for name in sorted(names)}
                for resource in (queue.capacity, queue.maximum)
            )
        )
        for queue in scheduler.queues()
    }


def _partitions_left_out(cluster: Cluster, file: str | None) -> list[Problem]:
    totals: defaultdict[str, Resource] = defaultdict(Resource)
    for node in cluster.nodes:
        totals[node.partition] += node.resource
    return [
        Problem("left-out", f"no Queue has a share of the partition {name}: {total}", Source(file))
        for name, total in totals.items()
        if name and file
    ]


def _check_output(output: Path, inputs: Iterable[Path], force: bool) -> None:
    if not os.path.lexists(output):
        return
    if any(is_same(output, file) for file in inputs):
        message = "is an input; write to another file, since comments are not carried over"
        raise refusal("output-exists", message, Source(str(output)))
    if not force:
        raise refusal("output-exists", "exists; give --force to replace it", Source(str(output)))
