"""One judge for each promise on preemption. The seed's last digit gives the kind of case."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import yaml

from capsched import CapacityScheduler
from tests.placement.whereabouts import ONE_DOMAIN, SELECTED
from tests.preemption.brute_force import BruteForce, Victims
from tests.preemption.cases import AM, Case, Job, Record
from tests.preemption.proportional_cases import GangCase
from tests.verdicts import Verdict

PROMISES = (
    (ENDS := "0-no-hang-or-error"),
    (HONOURED := "1-honoured"),
    (ONLY_BORROWERS := "2-only-borrowers"),
    (SPARES_THE_YOUNG := "2-minimum-run-time"),
    (NOT_USELESS := "3-not-useless"),
    (NOT_SPARE := "4-not-spare"),
    (NOT_ELSEWHERE := "4-not-elsewhere"),
    (AMS_LAST := "4-ams-last"),
    (LOWEST_QUEUE_FIRST := "4-lowest-queue-first"),
    (LOWEST_FIRST := "4-lowest-priority-first"),
    (HELD := "5-held"),
    (WHOLE := "6-gangs-whole"),
    (SETTLES := "7-settles"),
    (GANGS_SETTLE := "7-proportional-settles"),
    SELECTED,
    ONE_DOMAIN,
)
KINDS = (*["one claim"] * 7, "many claims", "many claims", "proportional")
MOST_DEADLINES = 600
RELABEL_AT = (1, 2)  # deadlines, so that labels change between a warning and its eviction
MOST_LINES_TOLD = 150
MOST_EVICTIONS_OF_A_JOB = 20


def judge(seed: int, make: Callable = CapacityScheduler) -> Verdict:
    verdict = Verdict()
    with verdict.unless_it_ends(ENDS):
        _play(seed, make, verdict)
    return verdict


def judge_plain_claim(seed: int) -> Verdict:
    """On a tree of the seed's own, without features."""
    verdict = Verdict()
    _one_claim(Case(seed, plain=True), verdict)
    return verdict


def story(seed: int) -> Iterator[str]:
    case = _play(seed, CapacityScheduler, Verdict())
    if isinstance(case, GangCase):
        file, notes = case.file, ["amounts are cores, GPUs and GiB"]
    else:
        file = case.tree.file
        notes = [f"--set {key}={value}" for key, value in case.settings.items()]
        notes.append("amounts are cores, GPUs and FPGAs")
    yield yaml.safe_dump(file, default_flow_style=None, sort_keys=False, width=100)
    yield from (f"# {line}" for line in [*notes, *case.story()][:MOST_LINES_TOLD])


def _play(seed: int, make: Callable, verdict: Verdict) -> Record:
    kind = KINDS[seed % len(KINDS)]
    if kind == "one claim":
        _one_claim(case := Case(seed, make), verdict)
    elif kind == "many claims":
        _many_claims(case := Case(seed, make, user_limits=seed % 30 < 10), verdict)
    else:
        _proportional(case := GangCase(seed, make), verdict)
    case.scheduler.validate()
    for promise, how in case.objections:
        verdict.breach(promise, how)
    return case


def _claimant(case: Case) -> Job:
    dice, members = case.dice, case.dice.choice([1, 1, 2, 3])
    inside = case.tree.claims_in_a_leaf and dice.random() < 0.7
    leaf = case.tree.leaves[dice.choice(case.busy if inside else case.idle)]
    if members == 1 and case.am() and dice.random() < 0.3:
        return case.submit(leaf, [], am=AM, **case.owner())
    least = members if members > 1 else 0
    return case.submit(leaf, case.sizes(members), min_member=least, **case.owner())


def _one_claim(case: Case, verdict: Verdict) -> None:
    """A claim arrives in an occupied cluster, and the monitor acts until it has evicted once."""
    scheduler, arrival, claimant = case.scheduler, case.scheduler.now, _claimant(case)
    search, victims = BruteForce(case, claimant), []
    case.schedule()
    for _ in range(MOST_DEADLINES):
        if case.held_by(claimant) or victims or scheduler.next_deadline is None:
            break
        # Those who lost ask again before the claimant has had its turn.
        victims = case.advance(scheduler.next_deadline)
        _check_whole(case, verdict)
        case.schedule()
    started = len(case.held_by(claimant)) == len(search.members)
    if victims:
        _check_victims(search, frozenset(victims), scheduler.now, verdict)
        _check_place(search, frozenset(victims), verdict)
        _check_choice(search, frozenset(victims), arrival, verdict)
        if not started:
            verdict.breach(HELD, f"{len(victims)} were evicted, and {claimant.name} still waits")
    elif not started:
        verdict.reached.add("no help")
        # Claims inside a leaf are allowed, not promised.
        elsewhere = frozenset(held for held in search.running if held.job.leaf is not search.leaf)
        if (plan := next(search.plans(elsewhere), None)) is not None:
            verdict.breach(HONOURED, f"{claimant.name} waits, and could evict {_in_words(plan)}")


def _check_victims(search: BruteForce, gone: Victims, now: float, verdict: Verdict) -> None:
    evicted = f"evicted {_in_words(gone)}"
    verdict.reached |= {"eviction", *(f"eviction with {name}" for name in search.tree.features)}
    if any(held.job.leaf is search.leaf for held in gone):
        verdict.reached.add("eviction inside a leaf")
    if gone not in search.allowed_sets(gone, ams_at_once=True):
        verdict.breach(ONLY_BORROWERS, evicted)
    if any(now - held.started < held.job.leaf.minimum_run_time for held in gone):
        verdict.breach(SPARES_THE_YOUNG, f"at {now:g}, {evicted}")
    if not search.fits_without(gone):
        verdict.breach(NOT_USELESS, evicted)
    if fewer := [plan for plan in search.plans(gone) if plan != gone]:
        verdict.breach(NOT_SPARE, f"{evicted}; enough: {_in_words(min(fewer, key=len))}")


def _check_place(search: BruteForce, gone: Victims, verdict: Verdict) -> None:
    """Each job that loses has a victim where the claim may run, or else relieves a limit."""
    losses = [lost for held in search.by_job if (lost := held & gone)]
    for_room = [lost for lost in losses if search.is_within_limits(gone - lost)]
    areas = [set().union(*area) for area in search.areas]
    if for_room and all(len(nodes) < len(search.nodes) for nodes in areas):
        verdict.reached.add(f"eviction for {'a domain' if len(areas) > 1 else 'some nodes'}")
    if not any(all(nodes & {held.node for held in lost} for lost in for_room) for nodes in areas):
        verdict.breach(NOT_ELSEWHERE, f"evicted {_in_words(gone)}, for a claim on {search.areas}")


def _check_choice(search: BruteForce, gone: Victims, arrival: float, verdict: Verdict) -> None:
    """Against the plans that were open from the claim's arrival, and take no AM."""
    tasks = frozenset(
        held
        for held in search.running
        if not held.is_am and arrival - held.started >= held.job.leaf.minimum_run_time
    )
    if any(held.is_am for held in gone):
        verdict.reached.add("AM evicted")
        if plan := next(search.plans(tasks), None):
            verdict.breach(AMS_LAST, f"evicted {_in_words(gone)}; enough: {_in_words(plan)}")
        return
    inside = {held.job.leaf is search.leaf for held in gone}
    # A gang's victims are chosen member by member, and borrowers are not ranked against peers.
    if len(search.members) > 1 or len(inside) > 1:
        return
    peers = frozenset(held for held in tasks if (held.job.leaf is search.leaf) in inside)
    if len({_rank(held) for held in peers}) > 1:
        verdict.reached.add("choice of priority")
        lower = frozenset(held for held in peers if _rank(held) < max(map(_rank, gone)))
        for plan in search.plans(lower):
            if plan and _highest(plan) < _highest(gone) and not search.leaves_short(plan):
                by_queue = _highest(plan)[0] < _highest(gone)[0]
                promise = LOWEST_QUEUE_FIRST if by_queue else LOWEST_FIRST
                verdict.breach(promise, f"evicted {_in_words(gone)}, not {_in_words(plan)}")


def _rank(held) -> tuple[int, int]:
    return held.job.leaf.priority, held.job.priority


def _highest(victims: Victims) -> tuple[int, int]:
    return tuple(map(max, zip(*map(_rank, victims), strict=True)))


def _check_whole(case: Record, verdict: Verdict) -> None:
    for job in dict.fromkeys(held.job for held in case.running.values()):
        tasks = sum(not held.is_am for held in case.held_by(job))
        has_lost_am = job.am and tasks == len(case.held_by(job))
        if 0 < tasks < job.min_member or has_lost_am:
            verdict.breach(WHOLE, f"at {case.scheduler.now:g}, {job.name} is left {tasks} tasks")


def _many_claims(case: Case, verdict: Verdict) -> None:
    dice, leaves = case.dice, case.tree.leaves
    for _ in range(dice.randint(2, 6)):
        crowded = case.tree.claims_in_a_leaf and dice.random() < 0.6
        leaf, tasks = (
            leaves[dice.choice(case.busy if crowded else sorted(leaves))],
            dice.randint(1, 4),
        )
        least = dice.choice([0, 0, 1, tasks])
        case.submit(leaf, case.sizes(tasks), min_member=least, am=case.am(), **case.owner())
    _settle(case, verdict, SETTLES)


def _proportional(case: GangCase, verdict: Verdict) -> None:
    _settle(case, verdict, GANGS_SETTLE)
    if case.all_are_hopeless:
        verdict.reached.add("only gangs that can never fit")
        if any(what == "evicted" for _, what, _ in case.log):
            verdict.breach(NOT_USELESS, "evicted for gangs that can never fit")


def _settle(case: Record, verdict: Verdict, promise: str) -> None:
    """The monitor need not fall silent, as long as it stops evicting."""
    scheduler, evictions, last = case.scheduler, dict.fromkeys(case.jobs.values(), 0), 0
    for_nobody = set()  # as Hadoop's own policy evicts when no single container waits

    def note(event) -> None:
        if event.kind == "preempted" and event.eviction.claimant == "root":
            for_nobody.add(event.application.name)

    scheduler.subscribe(note)
    for deadline in range(MOST_DEADLINES):
        if deadline in RELABEL_AT:
            case.perhaps_relabel()
        case.schedule()
        if scheduler.next_deadline is None:
            return
        for_nobody.clear()
        victims = dict.fromkeys(held.job for held in case.advance(scheduler.next_deadline))
        for job in (job for job in victims if job.min_member or job.name not in for_nobody):
            verdict.reached.add(f"eviction before {promise}")
            evictions[job], last = evictions[job] + 1, deadline
        _check_whole(case, verdict)
        if max(evictions.values()) > MOST_EVICTIONS_OF_A_JOB:
            break
    if last > deadline / 2:
        job = max(evictions, key=evictions.get)
        verdict.breach(promise, f"by {scheduler.now:g}, {job.name} lost {evictions[job]} times")


def _in_words(victims: Victims) -> str:
    return ", ".join(sorted(map(str, victims)))
