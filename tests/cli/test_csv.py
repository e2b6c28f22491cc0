import csv
import json
from pathlib import Path


def rows_of(file):
    with Path(file).open(encoding="utf-8", newline="") as text:
        return {row["name"]: row for row in csv.DictReader(text)}


def test_each_application_is_a_row(capsched):
    assert capsched("simulate", "queues.yaml", "work.yaml", "--csv", "out.csv").exit_code == 0

    rows = rows_of("out.csv")
    assert [(row["state"], row["reason"], row["turnaround"]) for row in rows.values()] == [
        ("running", "user-limit", ""),
        ("finished", "", "60"),
        ("rejected", "unknown-queue", ""),
    ]
    assert rows["brief"]["use_memory"] == str(60 * 1024)


def test_a_comparison_has_both_sides_in_one_row(capsched):
    lift = "--set", "root.dev.user-limit-factor=2"
    capsched("compare", "queues.yaml", "queues.yaml", "work.yaml", *lift, "--csv", "out.csv")

    big = rows_of("out.csv")["big"]
    assert (big["verdict"], big["old_pending"], big["new_pending"]) == ("gains", "48", "0")


def test_names_stay_text_in_a_spreadsheet(capsched, write):
    names = ["=1+1", "@SUM(A1)", "-2+3", 'a,"b"', "žluť"]
    applications = [{"name": name, "queue": "dev", "am": {"memory": 1}} for name in names]
    write("odd.json", json.dumps({"applications": applications}))
    capsched("simulate", "queues.yaml", "odd.json", "--nodes", "work.yaml", "--csv", "out.csv")

    assert list(rows_of("out.csv")) == ["'=1+1", "'@SUM(A1)", "'-2+3", 'a,"b"', "žluť"]
