import csv
import json
from pathlib import Path

import pytest

from tests.cli.pages import RECLAIM, five_weeks


def usage(capsched, *arguments):
    done = capsched("simulate", *arguments, "--usage", "usage.csv", "--json")
    with Path("usage.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file)), json.loads(done.stdout)


def test_the_months_add_up_to_each_users_use(capsched, write):
    rows, result = usage(capsched, *five_weeks(write), *RECLAIM, "--by", "month")

    assert {row["month"] for row in rows} == {"2024-03", "2024-04"}
    for user, figures in result["statistics"]["users"].items():
        for column, key in (("memory_gib_hours", "use"), ("evicted_memory_gib_hours", "lost")):
            hours = sum(float(row[column]) for row in rows if row["user"] == user)
            assert hours == pytest.approx(figures[key]["memory"] / 1024 / 3600, abs=0.01)


def test_without_dates_days_are_numbered_and_months_are_refused(capsched, write):
    write("work.yaml", Path("work.yaml").read_text().replace("ann", "=ann"))
    rows, _ = usage(capsched, "queues.yaml", "work.yaml", "--until", "36h")
    assert [(x["day"], x["user"], x["memory_gib_hours"]) for x in rows if "dev" in x["queue"]] == [
        *(("1", "'=ann", str(51 * 24)), ("2", "'=ann", str(51 * 12)))
    ]

    done = capsched("simulate", "queues.yaml", "work.yaml", "--usage", "m.csv", "--by", "month")
    assert (done.exit_code, Path("m.csv").exists()) == (1, False)
    assert "use by month needs a history with dates" in done.stderr
