"""Where tasks go, on generated clusters. tests/promises.py is the long form."""

import pytest

from tests.placement import faults, judges
from tests.verdicts import breaches, caught

CASES = 200
FAULTS = [
    (faults.IgnoresSelectors, judges.SELECTED),
    (faults.KeepsOldLabels, judges.SELECTED),
    (faults.OnlyPrefers, judges.ONE_DOMAIN),
    (faults.KeepsOldLabels, judges.ONE_DOMAIN),
    (faults.Insists, judges.STARTS),
    (faults.TakesTheLargestRack, judges.TIGHTEST),
    (faults.HasNoPreference, judges.FEWEST),
    (faults.TakesTheFirstFit, judges.EMPTIEST),
    (faults.IgnoresSelectors, judges.HOLDS_NOTHING),
    (faults.KeepsRoomForAllWhoWait, judges.HOLDS_NOTHING),
    (faults.SaysOnlyNoRoom, judges.SAYS_SO),
]


@pytest.fixture(scope="module")
def verdicts():
    return {seed: judges.judge(seed) for seed in range(CASES)}


@pytest.mark.parametrize("promise", judges.PROMISES)
def test_no_case_breaks_the_rule(verdicts, promise):
    assert breaches(verdicts, promise) == {}


def test_the_cases_reach_every_choice(verdicts):
    wanted = {"waits for a domain", "stays in its domain", "choice of domains", "several domains"}
    wanted.add("selector matches nothing")
    assert wanted - set().union(*(verdict.reached for verdict in verdicts.values())) == set()


@pytest.mark.parametrize(("fault", "promise"), FAULTS)
def test_a_planted_fault_trips_the_judge(fault, promise):
    assert caught(judges.judge, fault, promise, range(CASES))


def test_every_judge_has_a_planted_fault():
    assert {promise for _, promise in FAULTS} == set(judges.PROMISES) - {judges.ENDS}
