"""The seven promises of preemption, on generated trees. tests/promises.py is the long form."""

from collections import Counter

import pytest

from tests.placement import choices
from tests.placement import faults as misplacing
from tests.preemption import cases, faults, judges
from tests.preemption.cases import CHANCES
from tests.verdicts import breaches, caught

CASES = 600
# Many claims at once, in trees that tempt the scheduler to go on for ever
RESTLESS = [1047, 3557, 4008, 5838]
# Elastic gangs whose members may go only in some orders, or not at all
RARE = [649, 1954, 2754, 9475, 9776, 4030147]
# Users who could claim room back and forth, a gang that can spare an AM, a queue its own claimant
ONCE_BROKEN = [24664, 28647, 29508, 6021499]
# Tried first with each planted fault, since those of priority seldom show
TELLING = [74, 320, 474]
FAULTS = [
    (faults.NeverClaims, judges.HONOURED),
    (faults.TakesOneMore, judges.ONLY_BORROWERS),
    (faults.FastClock, judges.SPARES_THE_YOUNG),
    (faults.TakesOneFewer, judges.NOT_USELESS),
    (faults.TakesOneMore, judges.NOT_SPARE),
    (faults.TakesTheAmToo, judges.AMS_LAST),
    (faults.ShieldsTheFirstQueue, judges.LOWEST_QUEUE_FIRST),
    (faults.InvertsPriorities, judges.LOWEST_FIRST),
    (faults.HoldsNothing, judges.HELD),
    (faults.TakesOneFewer, judges.WHOLE),
    (faults.EvictsForWhateverWaits, judges.SETTLES),
    (faults.EvictsForWhateverWaits, judges.GANGS_SETTLE),
    (misplacing.IgnoresSelectors, judges.SELECTED),
    (misplacing.IgnoresSelectors, judges.NOT_ELSEWHERE),
    (misplacing.OnlyPrefers, judges.ONE_DOMAIN),
    (misplacing.ClaimsNothingForASelector, judges.HONOURED),
]


@pytest.fixture(scope="module")
def verdicts():
    return {seed: judges.judge(seed) for seed in [*range(CASES), *ONCE_BROKEN]}


@pytest.mark.parametrize("promise", judges.PROMISES)
def test_no_case_breaks_the_promise(verdicts, promise):
    assert breaches(verdicts, promise) == {}


@pytest.mark.parametrize(("fault", "promise"), FAULTS)
def test_a_planted_fault_trips_the_judge(fault, promise):
    assert caught(judges.judge, fault, promise, [*TELLING, *range(5 * CASES)])


def test_every_judge_has_a_planted_fault():
    assert {promise for _, promise in FAULTS} == set(judges.PROMISES) - {judges.ENDS}


@pytest.mark.parametrize("seed", RESTLESS)
def test_a_restless_case_settles(seed, monkeypatch):
    monkeypatch.setattr(choices, "enabled", False)
    monkeypatch.setattr(cases, "pooled_tree", cases.Tree)  # the pool's were drawn with placement
    assert judges.judge(seed).broken == {}


@pytest.mark.parametrize("seed", RARE)
def test_an_elastic_gang_goes_only_in_a_lawful_order(seed):
    assert judges.judge_plain_claim(seed).broken == {}


def test_the_cases_often_need_evictions_and_often_cannot_be_helped(verdicts):
    reached = Counter(what for verdict in verdicts.values() for what in verdict.reached)
    assert min(reached["eviction"], reached["no help"]) > CASES / 20
    wanted = ["eviction inside a leaf", "AM evicted", "choice of priority"]
    wanted += ["only gangs that can never fit", "eviction for a domain", "eviction for some nodes"]
    wanted += [f"eviction with {feature}" for feature in CHANCES]
    wanted += [f"eviction before {promise}" for promise in (judges.SETTLES, judges.GANGS_SETTLE)]
    assert [what for what in wanted if not reached[what]] == []
