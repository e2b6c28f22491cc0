from datetime import UTC, datetime

import pytest
from attrs import evolve

from capsched import InvalidCall
from capsched.simulation import Workload
from capsched.simulation.periods import between, seconds_into, with_load
from capsched.simulation.times import parse_moment
from capsched.simulation.workload import KillApplication, Recorded, RemoveNode
from tests.simulation.scenario import SLOT, job, nodes, simulate, tasks

NEW_YEAR = datetime(2025, 1, 1, tzinfo=UTC)


def workload(*timeline, **settings):
    return Workload(nodes(20, 20), timeline, **settings)


def test_load_brings_arrivals_closer_and_leaves_the_work_as_it_is():
    first, second = job("a", tasks(1, 60), recorded=Recorded(5)), job("b", tasks(2, 60), at=100)
    busier = with_load(workload(first, second, KillApplication(130, "b"), until=400), 2)

    assert busier.timeline == (
        evolve(first, recorded=None),
        evolve(second, at=50),
        KillApplication(80, "b"),
    )
    assert busier.until == 200


def test_a_period_starts_at_zero_on_its_own_date():
    whole = workload(
        *(job(f"j{at}", tasks(1, 5), at=at) for at in (0, 60, 90, 120)), epoch=NEW_YEAR
    )
    part = between(whole, seconds_into(whole, parse_moment("2025-01-01T01:01+01:00")), 120)

    assert [(each.name, each.at) for each in part.submissions] == [("j60", 0), ("j90", 30)]
    assert part.epoch == datetime(2025, 1, 1, 0, 1, tzinfo=UTC)


def test_a_date_in_another_form_is_told_the_right_one():
    with pytest.raises(InvalidCall, match="a date is like 2025-01-31T09:00"):
        parse_moment("01/07/2025")


@pytest.mark.parametrize("start", [5, 15, 25, 45, 65, 95])
def test_on_a_roomy_cluster_the_rest_of_a_workload_ends_as_the_whole_does(start):
    whole = workload(
        RemoveNode(1, "n2"),
        job("stages", tasks(2, (20, 30)), tasks(1, 40, stage=1), at=2),
        job("gang", tasks(2, 20), tasks(2, 50), min_member=4, at=3),
        job("service", tasks(), at=4),
        job("mortal", tasks(), lifetime=55, at=4),
        job("killed", tasks(), at=4),
        KillApplication(22, "killed"),
        job("grows", tasks(3, (20, 9, 5), delays=(0, 10, 50)), am=SLOT, linger=20, at=4),
        job("alone", am=SLOT, linger=30, at=4),
        job("idle", am=SLOT, at=4),
        job("late", tasks(1, 10), at=80),
    )
    part = between(whole, start)

    def ends(work, shift):
        outcome = simulate(work.nodes, *work.timeline)["applications"]
        return {
            name: each["finished"] and each["finished"] + shift for name, each in outcome.items()
        }

    expected = {name: end for name, end in ends(whole, 0).items() if end is None or end > start}
    assert ends(part, start) == expected


def test_a_job_that_had_waited_has_more_left():
    whole = workload(job("a", tasks(1, 100, estimate=200), recorded=Recorded(wait=50)))

    (waits,), (runs,) = between(whole, 40).submissions, between(whole, 120).submissions
    assert (waits.tasks, waits.recorded.wait) == ((tasks(1, 100, estimate=200),), 10)
    assert (runs.tasks, runs.recorded.wait) == ((tasks(1, 30, estimate=130),), 0)


def test_a_job_that_was_slowed_is_as_far_as_its_recorded_time_says():
    whole = workload(job("a", tasks(8, 100), recorded=Recorded(wait=0, turnaround=400)))

    assert between(whole, 300).submissions[0].tasks == (tasks(8, 25),)
    with pytest.raises(InvalidCall, match="after all that it holds"):
        between(whole, 400)


def test_what_ran_comes_before_what_waited():
    waits, runs = Recorded(wait=500), Recorded(wait=0)
    whole = workload(job("a", tasks(), recorded=waits), job("b", tasks(), at=1, recorded=runs))
    assert [each.name for each in between(whole, 50).submissions] == ["b", "a"]


def test_a_date_needs_a_workload_with_dates():
    with pytest.raises(InvalidCall, match="has no dates"):
        seconds_into(workload(), NEW_YEAR)
