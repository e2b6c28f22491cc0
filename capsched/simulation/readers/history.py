"""Jobs that ran somewhere else, made into submissions for this cluster. No row goes uncounted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Final, TypeVar

from attrs import evolve, frozen

from capsched import SchedulerConfig
from capsched.config.files import refusal
from capsched.model.errors import Source
from capsched.model.quantity import MEMORY, VCORES
from capsched.model.resource import Resource, from_units, to_units
from capsched.simulation.readers.containers import Sizes
from capsched.simulation.readers.fields import Findings
from capsched.simulation.times import LONGEST_TIME, instant
from capsched.simulation.workload import (
    DEFAULT_USER,
    MAX_APPLICATIONS,
    Node,
    Recorded,
    Rows,
    SkippedRows,
    Submission,
    TaskGroup,
    Workload,
)

_RECENT_UNIX_TIMES: Final = range(10**9, 3 * 10**9)  # the years 2001 to 2065
_HADOOPS_STEPS: Final = {MEMORY: 1024}

_T = TypeVar("_T")


class Skip(Exception):
    """A row that is well formed but describes no job that can be replayed."""


@frozen
class Job:
    name: str
    submit: float  # seconds on any clock
    duration: float
    resource: Resource  # of the whole job
    user: str = DEFAULT_USER
    groups: tuple[str, ...] = ()
    queue: str | None = None
    priority: int | None = None
    estimate: float | None = None
    pieces: int = 1  # the fewest containers to split it into
    wait: float | None = None  # as recorded


class History:
    """Collects the rows of one file. `maximum_allocation` is in the configuration's units.

    `recorded_on` are the queues under which the history is taken to have run.
    """

    def __init__(
        self,
        file: str,
        nodes: tuple[Node, ...],
        maximum_allocation: Mapping[str, int],
        recorded_on: SchedulerConfig | None = None,
    ) -> None:
        self.file = file
        self.nodes = nodes
        self.recorded_on = recorded_on
        self.findings = Findings()
        self.origin: float | None = None  # the Unix time at which the jobs' clock reads 0
        self._maximum_allocation = maximum_allocation
        self._sizes = Counter(node.resource for node in nodes)
        self._cluster = sum((size * count for size, count in self._sizes.items()), Resource())
        self._split = cache(self._split_evenly)  # few sizes recur, and their jobs share one value
        self._submissions: dict[str, Submission] = {}
        self._skipped: dict[str, SkippedRows] = {}
        self._assumed: list[str] = []
        self._partitions = {node.partition for node in nodes}
        self._lacking: set[str] = set()

    def add(self, job: Job, source: Source) -> None:
        """Raises `Skip` for a job that this cluster could never run."""
        if job.duration < 0:
            raise Skip("ended before it started")
        count, size = self._split(job.resource, job.pieces)
        # A job that was requeued has several rows under one name.
        name = f"{job.name}@{source.line}" if job.name in self._submissions else job.name
        tasks = TaskGroup(size, count, instant(job.duration), estimate=job.estimate)
        recorded = None
        if job.wait is not None:
            wait = instant(job.wait)
            recorded = Recorded(wait, wait, instant(wait + job.duration))
        submission = Submission(
            name=name,
            tasks=(tasks,),
            at=job.submit,
            user=job.user,
            groups=job.groups,
            queue=job.queue,
            priority=job.priority,
            min_member=count if count > 1 else 0,
            source=source,
            recorded=recorded,
        )
        self.submit(submission)

    def submit(self, submission: Submission) -> None:
        """Its time is on any clock. Raises `Skip` if its name is taken."""
        if len(self._submissions) >= MAX_APPLICATIONS:
            message = f"more than the limit of {MAX_APPLICATIONS:,} jobs"
            raise refusal("too-large", message, submission.source)
        if submission.name in self._submissions:
            raise Skip("listed twice")
        self._submissions[submission.name] = submission

    def assume(self, assumptions: Iterable[str]) -> None:
        self._assumed += assumptions

    def offered(self, amounts: Mapping[str, _T], source: Source) -> dict[str, _T]:
        """Those that nodes have, under their names: `yarn.io/gpu` may be `nvidia.com/gpu`."""
        offered = {}
        for name, amount in amounts.items():
            alike = (each for each in self._cluster if short_name(each) == short_name(name))
            if known := name if name in self._cluster else next(alike, None):
                offered[known] = amount
            else:
                self._lacks(f"any {name:.70}, so jobs run without it", "unknown-resource", source)
        return offered

    def partition(self, name: str, source: Source) -> str | None:
        if name and name not in self._partitions:
            what = f"the partition {name:.70}, so its jobs run in their queue's"
            self._lacks(what, "unknown-partition", source)
            return None
        return name or None

    def _lacks(self, what: str, code: str, source: Source) -> None:
        if what not in self._lacking:
            self._lacking.add(what)
            self.findings.warn(code, f"no node has {what}", source)

    def room_for(self, size: Resource) -> int:
        """How many such containers the nodes hold, by their memory."""
        return sum(
            node.memory // max(1, size.memory) * count for node, count in self._sizes.items()
        )

    def sizes(self, partition: str, names: Iterable[str]) -> Sizes:
        """Of containers with these resources. They suit the commonest node that has them all."""
        nodes = [node for node in self.nodes if all(name in node.resource for name in names)]
        if not nodes:
            raise Skip("no node has all of its resources")
        sizes = Counter(node.resource for node in nodes if node.partition == partition)
        usual = to_units(sizes.most_common(1)[0][0] if sizes else nodes[0].resource)
        most = self._maximum_allocation
        return Sizes(
            self.recorded_on.minimum_allocation if self.recorded_on else _HADOOPS_STEPS,
            {name: min(amount, most.get(name, amount)) for name, amount in usual.items()},
        )

    def skip(self, reason: str, source: Source) -> None:
        rows = self._skipped.get(reason) or SkippedRows(reason, 0, source)
        self._skipped[reason] = evolve(rows, count=rows.count + 1)

    def workload(self, *, from_yarn: bool = False) -> Workload:
        """The jobs, with time counted from the first submission."""
        rows = Rows(len(self._submissions), tuple(self._skipped.values()), tuple(self._assumed))
        for skipped in rows.skipped:
            message = f"skipped {skipped.count:,} of {rows.total:,} rows, first this one"
            self.findings.warn("skipped-rows", f"{message}: {skipped.reason}", skipped.first)
        start = min((submission.at for submission in self._submissions.values()), default=0)
        if from_yarn and int(start * 1000) in _RECENT_UNIX_TIMES:
            message = "its dates are in 1970: times are read as milliseconds, but look like seconds"
            self.findings.warn("odd-value", message, Source(self.file))
        warnings = self.findings.conclude()
        if not rows.used:
            causes = "".join(f"; {each.count:,} skipped: {each.reason}" for each in rows.skipped)
            raise refusal("no-jobs", f"holds no job to replay{causes}", Source(self.file))
        timeline = (evolve(job, at=instant(job.at - start)) for job in self._submissions.values())
        epoch = None if self.origin is None else date_of(self.origin + start)
        return Workload(self.nodes, timeline, rows, warnings, epoch, from_yarn)

    def _split_evenly(self, whole: Resource, fewest: int) -> tuple[int, Resource]:
        """The fewest equal containers that are each allowed and that the nodes hold at once."""
        if not whole:
            raise Skip("used no resources")
        for name in whole:
            if whole[name] > self._cluster[name]:
                raise Skip(f"needs more {name} than the cluster has")
        counts = {self._pieces_on(size, whole) for size in self._sizes} - {0}
        for count in sorted({max(count, fewest) for count in counts}):
            piece = _divide(whole, count)
            if sum(_copies(piece, size) * nodes for size, nodes in self._sizes.items()) >= count:
                return count, piece
        raise Skip("cannot be split evenly over the nodes")

    def _pieces_on(self, node: Resource, whole: Resource) -> int:
        """How many containers `whole` takes on nodes of this size; 0 if they lack a resource."""
        pieces = 1
        for name, amount in to_units(whole).items():
            most = min(to_units(node).get(name, 0), self._maximum_allocation.get(name, amount))
            if most <= 0:
                return 0
            pieces = max(pieces, _divide_up(amount, most))
        return pieces


def short_name(resource: str) -> str:
    """`nvidia.com/gpu` is Slurm's and Spark's `gpu`."""
    return resource.rpartition("/")[2]


def date_of(unix_time: float) -> datetime | None:
    if not 0 <= unix_time <= LONGEST_TIME:
        return None
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=unix_time)


def _divide_up(amount: int, divisor: int) -> int:
    return -(-amount // divisor)


def _divide(whole: Resource, count: int) -> Resource:
    units = {name: _divide_up(amount, count) for name, amount in to_units(whole).items()}
    if whole.vcores >= count and isinstance(whole.vcores, int):
        units[VCORES] = _divide_up(whole.vcores, count) * 1000  # whole cores stay whole
    return from_units(units)


def _copies(piece: Resource, node: Resource) -> int:
    return min(to_units(node).get(name, 0) // amount for name, amount in to_units(piece).items())
