"""Seeded mixes of every call and setting. `tox -e long` runs 100,000 of them.

After each call the totals hold, whoever waits has a reason, and no gang is below its minimum.
`schedule()` makes a bounded number of passes and leaves nothing for a second call to start. A fork
decides as its original does, though only one of the two is asked questions.
"""

from collections import Counter
from contextlib import closing

import pytest

from capsched import CapacityScheduler
from tests.generated import case, children
from tests.generated.configurations import VARIANTS, configuration, family
from tests.generated.shrink import kind_of, shrunk
from tests.generated.steps import Call

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
WITH_A_REPRIEVE = [332, 577, 634, 871]  # one case in some hundreds has one
# Circling evictions, a queue that expires, time that moves a reservation, and scattered tasks
RARE = [1217, 20019, 25222, 25700, 1008648, 1013113, 1013358, 2013874, 7004121, 7006650, 7013277]


@pytest.fixture(scope="module")
def verdicts():
    return dict(children.verdicts([*range(300), *WITH_A_REPRIEVE, *RARE]))


def test_every_case_keeps_the_promises(verdicts):
    reports = [f"seed {seed}: {each.failure}" for seed, each in verdicts.items() if each.failure]
    assert not reports, "\n".join([*reports[:3], "See: python tests/generated/run.py --shrink N"])


@pytest.mark.parametrize(
    "expected",
    [
        ["gang started", "gang fell", "reserved", "unreserved", "lost", "refused", "queue-added"],
        ["warned", "reprieved", "preempted", "observed"],
        ["queue-am-limit", "max-parallel-apps", "queue-maximum", "user-limit", "no-room"],
        ["add_node", "resize_node", "set_node_schedulable", "remove_node", "reinitialize"],
        ["move_application", "retry_application", "set_priority", "blacklist", "update"],
        ["recover_container", "node_update", "protect", "expect_release"],
        ["reason", "headroom", "explain", "expected_start", "queues", "plan_preemption"],
        ["set_node_labels", "selected", "kept together", "stranded"],
    ],
    ids=["events", "preemption", "reasons", "cluster", "jobs", "other calls", "queries", "places"],
)
def test_the_cases_reach_every_part_of_the_engine(verdicts, expected):
    seen = sum((each.seen for each in verdicts.values()), Counter())
    assert [name for name in expected if not seen[name]] == []


def test_no_generated_setting_is_ignored_as_unknown():
    pool = [configuration(family(number), number % VARIANTS) for number in range(200)]
    warnings = [warning for each in pool for warning in each.config.warnings]
    assert {warning.message for warning in warnings if warning.code == "unknown-key"} == set()


def test_a_fork_that_loses_state_is_caught_and_the_case_cut_down(monkeypatch):
    take_fork = case.take_fork

    def forgetful(scheduler, by_deepcopy):
        fork = take_fork(scheduler, by_deepcopy)
        for app in fork.applications:
            for request in app.requests:
                request.update(0)
        return fork

    monkeypatch.setattr(case, "take_fork", forgetful)
    failures = {seed: each.failure or "" for seed, each in children.verdicts(range(10))}
    seed = next(seed for seed in failures if "the fork differs" in failures[seed])
    steps, failure = children.recorded(seed)
    fewer = shrunk(steps, failure)
    assert kind_of(children.failure_of(fewer)) == kind_of(failure)
    assert sum(isinstance(step, Call) for step in fewer) <= 6 < len(steps)
    monkeypatch.undo()
    assert children.failure_of(fewer) is None


def test_a_scheduler_that_keeps_old_labels_is_caught(monkeypatch):
    class KeepsOldLabels(CapacityScheduler):
        def set_node_labels(self, name, labels):
            pass

    monkeypatch.setattr(case, "CapacityScheduler", KeepsOldLabels)
    with closing(children.verdicts(range(300))) as played:
        assert any("a task breaks where-" in (each.failure or "") for _, each in played)


def test_a_call_that_does_not_end_fails_its_case_and_the_next_is_played(monkeypatch):
    def spin(_scheduler):
        while True:
            pass

    monkeypatch.setattr(case, "passes", spin)
    monkeypatch.setattr(children, "CPU_SECONDS", 0.2)
    failures = {seed: each.failure for seed, each in children.verdicts(range(2))}
    assert failures == {0: "a call does not end", 1: "a call does not end"}
