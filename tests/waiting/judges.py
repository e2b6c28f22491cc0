"""One judge for each promise on waiting. They see the public API and the replay's record."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from capsched import CapacityScheduler
from tests.amounts import NOTHING, fits, plus, total
from tests.placement.whereabouts import ONE_DOMAIN, SELECTED
from tests.verdicts import Verdict
from tests.waiting import easy, scenario
from tests.waiting.cases import KINDS, Case
from tests.waiting.reasons import Hearing
from tests.waiting.replay import Progress, Replay
from tests.waiting.sites import as_amount

PROMISES = (
    (LIMITS := "0-limits-hold"),
    (ENDS := "1-it-ends"),
    (NOTHING_LEFT := "2-second-schedule"),
    (TRUE_REASONS := "2-true-reasons"),
    (NOBODY_STARVES := "3-nobody-starves"),
    (KEEPS_LITTLE := "4-keeps-little"),
    (LENDS := "4-lends"),
    (IS_EASY := "4-is-easy"),
    (SAYS_WHEN := "5-says-when"),
    SELECTED,
    ONE_DOMAIN,
)
WISHES = ("selector", "together", "prefer_together")


def judge(seed: int, make: Callable = CapacityScheduler) -> Verdict:
    case, verdict = Case(seed), Verdict()
    if case.target is None:
        with verdict.unless_it_ends(ENDS):
            _watch(case, Replay(case.site, case.jobs, make, case.layout), verdict)
    else:
        _try_to_starve(case, make, verdict)
    return verdict


def seeds_for(promise: str, below: int) -> list[int]:
    """Those of the kind that tries the promise hardest."""
    kinds = {NOBODY_STARVES: "stream", LENDS: "lending", IS_EASY: "easy", SAYS_WHEN: "foretold"}
    return [
        seed for seed in range(below) if KINDS[seed % len(KINDS)] == kinds.get(promise, "mixed")
    ]


def story(seed: int) -> Iterator[str]:
    case = Case(seed)
    jobs = itertools.chain(case.jobs, case.stream(1) if case.target else [])
    return scenario.tell(case, Replay(case.site, jobs, CapacityScheduler, case.layout))


def _watch(case: Case, replay: Replay, verdict: Verdict) -> None:
    def note(promise: str, complaints: Iterator[str]) -> None:
        for complaint in complaints:
            verdict.breach(promise, f"at {replay.now:g}, {complaint}")

    foretold: list[tuple[float, Progress, float | None]] = []
    asking_times = _asking_times(case)
    for now in replay.instants():
        if again := replay.schedule():
            verdict.breach(NOTHING_LEFT, f"at {now:g}, a second schedule() started {again}")
        waiting, reservations = replay.waiting(), replay.scheduler.reservations()
        note(LIMITS, broken_limits(replay))
        note(TRUE_REASONS, false_reasons(replay, waiting, reservations, verdict.reached))
        note(KEEPS_LITTLE, needless_reservations(replay, reservations))
        if case.site.flavour != "any":
            note(LENDS, room_not_lent(case, replay, waiting, reservations))
        if asking_times and now >= asking_times[0]:
            del asking_times[0]
            foretold += [(now, p, p.app.expected_start) for p in waiting if p.started is None]
        if reservations:
            verdict.reached.add("reservation")
        if any(p.job.hopeless_at_first and p.running for p in replay.live.values()):
            verdict.reached.add("start after a change of labels")
    replay.scheduler.validate()
    for promise, how in replay.objections:
        verdict.breach(promise, how)
    note(ENDS, unfinished(replay))
    for complaint in wrong_forecasts(case, foretold, verdict.reached):
        verdict.breach(SAYS_WHEN, complaint)
    if case.kind == "easy":
        note(IS_EASY, departures_from_easy(case, replay))


def broken_limits(replay: Replay) -> Iterator[str]:
    """What no promise may cost."""
    for node, free in replay.free.items():
        if min(free) < 0:
            yield f"{node.name} is overfull"
    for queue in replay.site.queues:
        if not fits(replay.used[queue], queue.maximum):
            yield f"{queue.path} is over its maximum"
    for progress in replay.live.values():
        if progress.running and (progress.missing or progress.awaits_am):
            yield f"{progress.job.name} runs without its minimum or its AM"
        if progress.hopeless and progress.am_runs:
            yield f"{progress.job.name} cannot fit, and holds an AM"


def unfinished(replay: Replay) -> Iterator[str]:
    """Labels that change under running AMs can leave those in the way of their own tasks."""
    is_stranded = any(
        each.am_runs and each.started < replay.relabelled
        for each in replay.live.values()
        if each.job.selector or each.job.together
    )
    for progress in replay.progress.values():
        job = progress.job
        if job.hopeless and progress.started is not None:
            yield f"{job.name} can never fit, and got a container"
        if not job.hopeless and job.name in replay.live and not is_stranded:
            yield f"nothing more happens, and {job.name} is left: {progress.app.reason}"


def false_reasons(
    replay: Replay, waiting: list[Progress], reservations: Sequence, reached: set[str]
) -> Iterator[str]:
    for progress in waiting:
        reason = progress.app.reason
        if reason is None:
            yield f"{progress.job.name} waits without a reason"
            continue
        reached.add(reason.code)
        if not Hearing(replay, progress, reservations).is_true(reason.code, reason.message):
            yield f"{progress.job.name} is told {reason.code}: {reason.message}"


def _try_to_starve(case: Case, make: Callable, verdict: Verdict) -> None:
    """A start before a stream's end cannot move: up to then a longer stream is the same calls."""
    name, short, stream_was_over = case.target.name, None, False
    with verdict.unless_it_ends(ENDS):
        short, stream_was_over = _first_task(case, 1, make)
        if short is None:
            verdict.breach(NOBODY_STARVES, f"{name} never starts")
    if short is not None and short > case.target.submit:
        verdict.reached |= {
            "target waits",
            *(f"target waits {how}" for how in _circumstances(case)),
        }
    if short is not None and stream_was_over:
        verdict.reached.add("target outwaits the short stream")
        with verdict.unless_it_ends(NOBODY_STARVES):
            long, stream_was_over = _first_task(case, 10, make, stop_with_stream=True)
            if stream_was_over and long != short:
                moved = f"{name} starts at {short:g}, and outwaits a stream ten times as long"
                verdict.breach(NOBODY_STARVES, f"{moved} (estimates: {case.estimates})")


def _circumstances(case: Case) -> Iterator[str]:
    target = case.target
    shape = "as a gang" if target.min_member else "alone"
    yield f"{shape} {'with' if target.am else 'without'} an AM"
    yield f"under {target.leaf.ordering}"
    yield from (f"with {wish}" for wish in WISHES if getattr(target, wish))
    yield "with backfill" if case.site.backfill else "without backfill"


def _first_task(
    case: Case, times: int, make: Callable, *, stop_with_stream: bool = False
) -> tuple[float | None, bool]:
    """When the target's first task starts, and whether the stream was over by then."""
    replay = Replay(case.site, itertools.chain(case.jobs, case.stream(times)), make, case.layout)
    start = None
    for _ in replay.instants():
        target = replay.progress.get(case.target.name)
        start = target and target.first_task
        if start is not None or (stop_with_stream and replay.next_arrival is None):
            break
    return start, replay.next_arrival is None


def needless_reservations(replay: Replay, reservations: Sequence) -> Iterator[str]:
    reserved, keepers = defaultdict(lambda: NOTHING), defaultdict(set)
    for reservation in reservations:
        name, size = reservation.application.name, as_amount(reservation.resource)
        progress = replay.live.get(name)
        if progress is None or not progress.pending or progress.hopeless:
            yield f"room is kept for {name}, which wants none or can never start"
            continue
        reserved[name] = plus(reserved[name], size)
        if not fits(reserved[name], progress.wants(progress.missing or progress.pending)):
            yield f"{name} has reserved {reserved[name]}, more than it needs"
        if not fits(total(map(as_amount, reservation.nodes.values())), size):
            yield f"{name} has reserved {size}, and keeps more: {dict(reservation.nodes)}"
        for node, kept in reservation.nodes.items():
            keepers[node] |= {name} if kept else {name, None}
        if not _is_of_use(replay, progress, list(reservation.nodes)):
            yield f"{name} keeps room on {list(reservation.nodes)}, where its tasks may not all go"
    # A snapshot of a node is dear, so each instant looks at one.
    node = replay.site.nodes[len(replay.log) % len(replay.site.nodes)].name
    keeper = replay.scheduler.node(node).reserved_for
    if keeper not in keepers.get(node, {None}):
        yield f"{node} is reserved for {keeper}, but reservations() says {keepers.get(node)}"


def _is_of_use(replay: Replay, progress: Progress, nodes: list[str]) -> bool:
    """Any one of the nodes may be for an AM that has yet to start."""
    job, where = progress.job, replay.where
    selected = {node for node in nodes if where.matches(node, job.selector)}
    usable = [len(selected.intersection(area)) for area in where.areas(job.name, job.together)]
    return max(usable, default=0) + progress.awaits_am >= len(nodes)


def room_not_lent(
    case: Case, replay: Replay, waiting: list[Progress], reservations: Sequence
) -> Iterator[str]:
    """In one fifo queue that backfills, with true estimates."""
    leaf, times = case.site.leaves[0], [each.expected_start for each in reservations]
    room_only = leaf.user_percent == 100 and fits(case.site.total, leaf.maximum)
    room_only = room_only and not any(job.am for job in case.jobs)
    # Room under a limit may be kept unlisted, but nothing needs it before the next task ends.
    horizon = min(times) if room_only and times and None not in times else replay.next_end
    for progress in waiting:
        job, need = progress.job, progress.wants(progress.next_tasks)
        ends_in_time = replay.now + job.duration < horizon < math.inf
        if progress.awaits_am or progress.hopeless or not ends_in_time:
            continue
        hearing = Hearing(replay, progress, reservations)
        if not any(
            hearing.is_true(code, "") for code in ("no-room", "queue-maximum", "user-limit")
        ):
            yield f"{job.name} waits, though {need} is free and it would end before {horizon:g}"


def departures_from_easy(case: Case, replay: Replay) -> Iterator[str]:
    jobs = [easy.Job(j.submit, j.duration, j.count, j.estimate, j.user) for j in case.jobs]
    expected = easy.Easy(jobs, len(case.site.nodes)).starts()
    actual = [replay.progress[job.name].started for job in case.jobs]
    if actual != expected:
        yield f"the starts were {actual}, and EASY's are {expected}"


def _is_predictable(case: Case) -> bool:
    return case.estimates == "true" and not (case.site.history or case.site.preempts)


def _asking_times(case: Case) -> list[float]:
    """At the last arrival and once more. Few cases ask, because the answer costs a whole run."""
    last = case.jobs[-1].submit if case.jobs else 0
    if case.kind == "foretold":
        return [last, last + 15]
    return [last] if case.kind == "easy" or case.estimates == "any" else []


def wrong_forecasts(case: Case, foretold: list, reached: set[str]) -> Iterator[str]:
    """Where it cannot be exact it may be None, since every waiting job is asked for its reason."""
    for asked, progress, expected in foretold:
        said = f"at {asked:g}, {progress.job.name} was to start at {expected}"
        if _is_predictable(case):
            reached.add("exact forecast")
            if expected != progress.started:
                yield f"{said}, and it did at {progress.started}"
        elif expected is not None and (progress.job.hopeless or not asked <= expected < math.inf):
            yield f"{said}, which cannot be"
