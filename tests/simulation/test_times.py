import pytest

from capsched import InvalidCall
from capsched.model.quantity import format_time
from capsched.simulation.times import parse_time


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        ("90", 90),
        (1.5, 1.5),
        ("1e3", 1000),
        ("250ms", 0.25),
        ("5m", 300),
        ("1h30m", 5400),
        ("1 h 30 min", 5400),
        ("01:30:00", 5400),
        ("2-00:00:01", 172801),
    ],
)
def test_times_are_read_as_seconds(written, seconds):
    assert parse_time(written) == seconds


@pytest.mark.parametrize("written", ["", "-1", "soon", "5M", "1:30", "nan", "inf", "1e999", [1]])
def test_anything_doubtful_is_refused(written):
    with pytest.raises(InvalidCall):
        parse_time(written)


@pytest.mark.parametrize(
    ("seconds", "shown"),
    [(0, "0s"), (0.25, "0.25s"), (150, "2m30s"), (3600, "1h"), (273_700, "3d4h")],
)
def test_times_are_shown_in_their_two_largest_units(seconds, shown):
    assert format_time(seconds) == shown
