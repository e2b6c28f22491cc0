"""The five promises of waiting, on generated clusters. tests/promises.py is the long form."""

import pytest

from tests import verdicts as limits
from tests.placement import faults as misplacing
from tests.verdicts import breaches, caught
from tests.waiting import faults, judges
from tests.waiting.sites import ORDERINGS

CASES = 400
RARE = [
    # An AM beside its domain, ways to wait too long beside AMs, and a holder pushed over its limit
    *(4821, 21719, 25107, 3001278, 3010785, 4001082, 4018237, 4000585),
    # A gang's own user borrows its room on low estimates; a wait for AMs gains a right
    *(6005568, 6011358, 6031569, 6031751, 6049951, 6019311, 7009058, 8006043, 8046899),
    9038121,  # an AM's right to evict for its tasks lapses
    9047465,  # a user's share shrinks under a reservation that is on time
    10009974,  # two maximums are kept for different applications
    10035001,  # an AM can start only as its leaf's first
    10037300,  # a gang is evicted while it waits for a further member
    11016730,  # an AM waits for its own user's limit, and another user's fits beside it
    12045359,  # its own user's later tasks, on low estimates, keep putting a container off
    14019315,  # the same with true estimates, for one that has given way to another user
    16023138,  # the first who waits for AMs waits for one whose own task waits for AMs
]
FAULTS = [
    (faults.Overbooks, judges.LIMITS),
    (faults.LosesALastTask, judges.ENDS),
    (faults.StartsOnlyWhenAskedAgain, judges.NOTHING_LEFT),
    (faults.BlamesTheMaximum, judges.TRUE_REASONS),
    (faults.HidesACore, judges.TRUE_REASONS),
    (faults.KeepsNoRoomForGangs, judges.NOBODY_STARVES),
    (faults.KeepsNoRoomForLargeContainers, judges.NOBODY_STARVES),
    (faults.KeepsTwiceTheNeed, judges.KEEPS_LITTLE),
    (faults.KeepsRoomForNobody, judges.KEEPS_LITTLE),
    (faults.IgnoresEstimates, judges.LENDS),
    (faults.IgnoresEstimates, judges.IS_EASY),
    (faults.ForetellsASecondLate, judges.SAYS_WHEN),
    (faults.ForetellsNothing, judges.SAYS_WHEN),
    (misplacing.IgnoresSelectors, judges.SELECTED),
    (misplacing.IgnoresSelectors, judges.KEEPS_LITTLE),
    (misplacing.KeepsOldLabels, judges.TRUE_REASONS),
    (misplacing.OnlyPrefers, judges.ONE_DOMAIN),
]


@pytest.fixture(scope="module")
def verdicts():
    return {seed: judges.judge(seed) for seed in [*range(CASES), *RARE]}


@pytest.mark.parametrize("promise", judges.PROMISES)
def test_no_case_breaks_the_promise(verdicts, promise):
    assert breaches(verdicts, promise) == {}


def test_the_cases_reach_every_way_of_waiting(verdicts):
    ways = [f"{shape} {am} an AM" for shape in ("alone", "as a gang") for am in ("with", "without")]
    ways += ["with backfill", "without backfill", *(f"under {name}" for name in ORDERINGS)]
    ways += [f"with {wish}" for wish in judges.WISHES]
    wanted = {"reservation", "exact forecast", *(f"target waits {way}" for way in ways)}
    wanted |= {"no-room", "queue-maximum", "user-limit", "queue-am-limit"}
    wanted.add("start after a change of labels")
    assert wanted - set().union(*(verdict.reached for verdict in verdicts.values())) == set()


@pytest.mark.parametrize(("fault", "promise"), FAULTS)
def test_a_planted_fault_trips_the_judge(fault, promise):
    assert caught(judges.judge, fault, promise, judges.seeds_for(promise, 5 * CASES))


def test_a_schedule_that_never_returns_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "CPU_SECONDS", 0.5)
    complaints = (judges.judge(seed, faults.Spins).broken.get(judges.ENDS) for seed in range(CASES))
    assert "still running" in next(filter(None, complaints))


def test_every_judge_has_a_planted_fault():
    assert {promise for _, promise in FAULTS} == set(judges.PROMISES)
