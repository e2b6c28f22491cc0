"""`capsched check`: a queue file's tree with its effective limits, or all that is wrong with it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Final

import click
from attrs import asdict, astuple, evolve

from capsched import CapacityScheduler, Problem, QueueStatus, Resource, SchedulerConfig, load_config
from capsched.cli.figures import amount, amount_lines, counted, percent
from capsched.cli.options import (
    FILE,
    json_option,
    nodes_option,
    parsed_with,
    queues_argument,
    set_option,
)
from capsched.cli.output import print_json, print_problems, reporting_bad_input
from capsched.cli.page import Cell, Page
from capsched.cli.starvation import Assured
from capsched.config.schema import ROOT, Capacity, PartitionShare, Percent, Weight
from capsched.diagnosis.edits import syntax_of, where
from capsched.diagnosis.refresh import try_refresh
from capsched.diagnosis.repeats import once_each
from capsched.diagnosis.snapshot import NodeState
from capsched.diagnosis.surprises import Review
from capsched.model.errors import Source
from capsched.model.quantity import MEMORY
from capsched.model.resource import from_units
from capsched.simulation import Cluster, load_nodes
from capsched.simulation.results import Document, amounts, problems_result
from capsched.simulation.workload import resource_names

_NO_LIMIT: Final = "no limit"
_AMOUNT_HEADERS: Final = (["Most for", "one user"], ["AM limit"])
_SHARE_HEADERS: Final = (["User limit", "factor"], ["Minimum", "user limit"], ["AM", "share"])
_TYPICAL_AM: Final = "memory=2Gi,vcores=1"  # MapReduce's, and Spark's with its default driver
_VERDICTS: Final = {
    "accepted": "Hadoop would accept the refresh.",
    "accepted-if-empty": "Hadoop would accept the refresh only once the queues named are empty.",
    "refused": "Hadoop would refuse the refresh.",
}


def _parse_size(text: str) -> Resource:
    return Resource(dict(pair.strip().partition("=")[::2] for pair in text.split(",")))


@click.command(short_help="Show a queue file's effective limits, its errors and its surprises.")
@queues_argument
@nodes_option
@click.option(
    "--am",
    default=_TYPICAL_AM,
    show_default=True,
    metavar="SIZE",
    callback=parsed_with(_parse_size),
    help="The AM by which applications are counted, with --nodes.",
)
@click.option("--previous", type=FILE, metavar="FILE", help="Would Hadoop refresh from this file?")
@set_option
@click.option("--strict", is_flag=True, help="Exit with status 1 if there is any warning.")
@click.option(
    "--ignore", "ignored", multiple=True, metavar="CODE", help="Drop these warnings. Repeatable."
)
@json_option
def check(
    *,
    queues: str,
    nodes: str | None,
    am: Resource,
    previous: str | None,
    overrides: dict[str, str],
    strict: bool,
    ignored: tuple[str, ...],
    as_json: bool,
) -> None:
    """Show the tree of QUEUES with its effective limits, or every error in it.

    QUEUES is a capacity-scheduler.xml, a Hadoop configuration folder, a queue YAML file or Volcano
    Queue manifests. Limits are shares of the cluster or, with --nodes, real amounts. Settings that
    are legal but will not do what they seem to get a warning. Last comes what each queue and user
    can count on when everyone else is busy, and what can take it.
    """
    with reporting_bad_input(as_json):
        config = load_config(queues, overrides=overrides)
        scheduler = CapacityScheduler(config)
        cluster = Cluster(()) if nodes is None else load_nodes(nodes)
        states = tuple(NodeState(n.name, n.resource, n.rack, n.partition) for n in cluster.nodes)
        refresh = None if previous is None else try_refresh(load_config(previous), config, states)
    for node in cluster.nodes:
        scheduler.add_node(node.name, node.resource, rack=node.rack, partition=node.partition)
    review = Review(config, states, am)
    found = [*config.warnings, *cluster.warnings, *review.surprises()]
    found += [*refresh.unless_empty, *refresh.ignored] if refresh else []
    warnings = [warning for warning in found if warning.code not in ignored]
    errors = refresh.refusals if refresh else ()
    notes = list(_site_notes(queues, config))
    told = once_each(warnings, config)
    print_problems("warning", (evolve(w, message=f"{w.message} [{w.code}]") for w in told))
    print_problems("note", notes)
    print_problems("error", errors)

    tree = _Tree(scheduler, cluster, review)
    if as_json:
        kinds = {"errors": errors, "warnings": warnings, "notes": notes}
        problems = {kind: problems_result(listed) for kind, listed in kinds.items()}
        print_json({**tree.document(), "refresh": refresh and refresh.verdict, **problems})
    else:
        tree.print(am)
        if refresh is not None:
            Page().heading(_VERDICTS[refresh.verdict])
    if errors or (strict and warnings):
        raise click.exceptions.Exit(1)


def _site_notes(queues: str, config: SchedulerConfig) -> Iterator[Problem]:
    """Preemption and the sizes of containers are set in yarn-site.xml."""
    site, listing = Path(queues).parent / "yarn-site.xml", where(config, ROOT, "queues")
    read = {source.file for _, source in config.sources.values()}
    is_one_file = listing is not None and not Path(queues).is_dir() and str(site) not in read
    if is_one_file and syntax_of(config) == "xml" and site.is_file():
        message = f"not read, so its settings do not count here; give the folder {site.parent}"
        yield Problem("yarn-site", message, Source(str(site)))


class _Tree:
    def __init__(self, scheduler: CapacityScheduler, cluster: Cluster, review: Review) -> None:
        self._scheduler = scheduler
        self._review = review
        self._has_nodes = bool(cluster.nodes)
        self._names = resource_names({node.resource for node in cluster.nodes})
        self._settings = dict(scheduler.config.root.walk())
        configured = {name for queue in self._settings.values() for name in queue.shares}
        self._partitions = sorted({*configured, *scheduler.partitions} - {""})

    def document(self) -> Document:
        def of(partition: str) -> Document:
            assured = self._assured(partition)
            queues = {
                each.path: {
                    **self._limits(each),
                    "assured": assured and assured.of_queue(each.path),
                }
                for each in self._scheduler.queues(partition)
            }
            return {"queues": queues, "threats": assured and assured.threats()}

        return {
            "calculator": self._scheduler.config.calculator,
            **of(""),
            "partitions": {name: of(name) for name in self._partitions},
        }

    def _assured(self, partition: str) -> Assured | None:
        found = self._review.starvation(partition)
        return Assured(found, self._has_nodes) if found else None

    def _limits(self, queue: QueueStatus) -> Document:
        limits: Document = {
            "leaf": queue.is_leaf,
            "state": queue.state,
            "usable": not self._review.why_unusable(queue.path, queue.partition),
            "share": round(queue.share, 6),
            "maximum_share": round(queue.maximum_share, 6),
        }
        resources: dict[str, Resource | None] = {
            "capacity": queue.capacity,
            "maximum": queue.maximum,
        }
        if queue.is_leaf:
            limits["max_applications"] = queue.max_applications
            limits["max_applications_per_user"] = queue.max_applications_per_user
            resources |= {"user_cap": queue.user_cap, "am_limit": queue.am_limit}
        if self._has_nodes:
            limits |= {key: amounts(value, self._names) for key, value in resources.items()}
            if queue.is_leaf:
                limits["at_once"] = asdict(self._review.headcount(queue.path, queue.partition))
        return limits

    def print(self, am: Resource) -> None:
        page = Page()
        config = self._scheduler.config
        counts = "memory only" if config.calculator == "default" else "every resource"
        preemption = f"{config.preemption.policy} preemption" if config.preemption else None
        page.line(
            f"Valid: {counted(len(self._settings), 'queue')}, {config.calculator} calculator "
            f"({counts}), {preemption or 'no preemption'}."
        )
        limits = _AMOUNT_HEADERS if self._has_nodes else _SHARE_HEADERS
        for partition in ["", *self._partitions]:
            first = f"Partition {partition}" if partition else "Queue"
            rows = [self._row(queue) for queue in self._scheduler.queues(partition)]
            page.table([first, "Capacity", "Maximum", *limits, ["Max", "apps"]], rows)
        if self._has_nodes:
            page.heading(f"Applications that can run at once, with AMs of {am}")
            rows = [row for name in ["", *self._partitions] for row in self._headcounts(name)]
            page.table(["Queue", "Idle cluster", "Full cluster", "One user"], rows)
        by_partition = {name: self._assured(name) for name in ["", *self._partitions]}
        for partition, assured in by_partition.items():
            if assured:
                assured.print(page, partition)
        if not all(by_partition.values()):
            page.heading("With amounts in the file, give --nodes to see who can starve.")

    def _headcounts(self, partition: str) -> Iterator[list[Cell]]:
        for queue in self._scheduler.queues(partition):
            is_usable = not self._review.why_unusable(queue.path, partition)
            if queue.is_leaf and queue.maximum and is_usable:
                counts = astuple(self._review.headcount(queue.path, partition))
                name = f"{queue.path} in {partition}" if partition else queue.path
                yield [name, *(_NO_LIMIT if count is None else f"{count:,}" for count in counts)]

    def _row(self, queue: QueueStatus) -> list[Cell]:
        name = "  " * queue.path.count(".") + queue.name
        if queue.state != "running":
            name += f" ({queue.state})"
        if why := self._review.why_unusable(queue.path, queue.partition):
            return [name, why]
        cells = self._amounts(queue) if self._has_nodes else self._shares(queue)
        if not queue.is_leaf:
            return [name, *cells[:2]]
        most = queue.max_applications
        return [name, *cells, _NO_LIMIT if most is None else f"{most:,}"]

    def _amounts(self, queue: QueueStatus) -> list[Cell]:
        names = [MEMORY] if self._scheduler.config.calculator == "default" else self._names
        return [
            _NO_LIMIT if limit is None else amount_lines(limit, names)
            for limit in (queue.capacity, queue.maximum, queue.user_cap, queue.am_limit)
        ]

    def _shares(self, queue: QueueStatus) -> list[Cell]:
        settings = self._settings[queue.path]
        written = settings.shares.get(queue.partition, PartitionShare())
        am_share = written.maximum_am_resource_percent or settings.maximum_am_resource_percent
        factor = settings.user_limit_factor
        return [
            _share(written.capacity, queue.share),
            _share(written.maximum, queue.maximum_share)
            if written.maximum is not None or queue.maximum_share
            else _NO_LIMIT,
            _NO_LIMIT if factor < 0 else f"{factor:g}",
            percent(settings.minimum_user_limit_percent / 100),
            _NO_LIMIT if am_share is None else percent(am_share),
        ]


def _share(written: Capacity | None, of_cluster: float) -> Cell:
    """Without nodes, amounts by resource are no known share of the cluster: show the setting."""
    if not isinstance(written, Mapping):
        return percent(of_cluster)
    return [_part(name, part) for name, part in written.items()]


def _part(name: str, part: int | Percent | Weight) -> str:
    if isinstance(part, int):
        return amount(name, from_units({name: part})[name])
    return f"{part.value:g}{'%' if isinstance(part, Percent) else 'w'} {name}"
