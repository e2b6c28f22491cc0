"""The reference schedulers, against schedules worked out on paper and figures for a real log."""

import pytest

from tests.waiting.easy import Easy, EasyPlusPlus, Job
from tests.waiting.logs import measure, read_log

FIRST = Job(submit=0, run=1000, width=6, estimate=1000, user="ann")
WIDE = Job(submit=10, run=500, width=9, estimate=500, user="bob")


def test_only_what_ends_in_time_or_fits_beside_the_reservation_passes():
    too_long = Job(20, 2000, 2, 2000, "cat")
    short = Job(30, 900, 3, 900, "dan")
    beside = Job(40, 5000, 1, 5000, "eve")
    assert Easy([FIRST, WIDE, too_long, short, beside], 10).starts() == [0, 1000, 1500, 30, 40]


@pytest.mark.parametrize(("reference", "start"), [(Easy, 1500), (EasyPlusPlus, 20)])
def test_history_corrects_a_cautious_estimate(reference, start):
    earlier, cautious = Job(0, 5, 1, 5000, "cat"), Job(20, 10, 4, 5000, "cat")
    assert reference([FIRST, earlier, earlier, WIDE, cautious], 10).starts()[-1] == start


@pytest.mark.parametrize(
    ("reference", "figures"),
    [(Easy, (6898, 91.6, 262_194)), (EasyPlusPlus, (5779, 66.6, 525_762))],
)
def test_on_the_kth_log(shared_data, reference, figures):
    jobs, processors = read_log(shared_data / "traces/swf/kth-sp2.swf.gz")
    assert measure(jobs, reference(jobs, processors).starts()) == pytest.approx(figures, rel=1e-3)
