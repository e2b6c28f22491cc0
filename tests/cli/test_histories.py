import json

import pytest

from tests.cli.test_csv import rows_of

SACCT = """\
JobID|User|Partition|Submit|Start|Elapsed|AllocTRES
1|ann|dev|2025-01-06T09:00:00|2025-01-06T09:00:00|02:00:00|cpu=1,mem=1G
2|bob|dev|2025-01-06T10:00:00|2025-01-06T10:20:00|00:10:00|cpu=1,mem=1G
3|bob|dev|2025-01-06T12:00:00|2025-01-06T12:20:00|00:10:00|cpu=1,mem=1G
"""


@pytest.fixture
def replay(capsched, write):
    write("jobs.csv", SACCT)
    return lambda *more: capsched("simulate", "queues.yaml", "jobs.csv", "--nodes=work.yaml", *more)


def submitted(done):
    return {
        name: each["submitted"] for name, each in json.loads(done.stdout)["applications"].items()
    }


def test_recorded_times_stand_beside_simulated_ones(replay):
    lines = [line.split() for line in replay("--csv=out.csv").stdout.splitlines()]

    assert ["recorded", "20m", "20m", "30m", "2h"] in lines
    assert ["simulated", "0s", "0s", "10m", "2h", "shorter"] in lines
    assert ["Likely", "causes", "of", "the", "gap"] in lines
    assert rows_of("out.csv")["2"]["recorded_wait"] == "1200"


def test_a_gap_that_only_the_mean_has_is_shown(replay, write):
    assert "the mean" not in replay().stdout
    header, rest = SACCT.splitlines()[0], "00:00:30|cpu=1,mem=1G"
    times = [f"2025-01-06T09:{minute:02}:00" for minute in range(40)]
    prompt = [f"{number}|ann|dev|{at}|{at}|{rest}" for number, at in enumerate(times, 1)]
    held = f"41|bob|dev|2025-01-06T10:00:00|2025-01-06T10:41:00|{rest}"
    write("jobs.csv", "\n".join([header, *prompt, held]))

    shown = replay().stdout

    assert "In root.dev, the mean wait is 1m recorded and 0s simulated.\n" in shown


def test_a_history_of_other_queues_is_pointed_to_the_option_that_maps_them(replay, write):
    write("jobs.csv", SACCT.replace("|dev|", "|batch|"))

    assert "  --queue FROM=TO submits a queue's applications to another.\n" in replay().stdout
    assert "3 finished" in replay("--queue=batch=dev").stdout


@pytest.mark.parametrize(
    "period",
    [("--from=2025-01-06T09:30", "--until=2025-01-06 12:00+01:00"), ("--from=30m", "--until=2h")],
)
def test_a_period_is_named_by_dates_or_times(replay, period):
    done = replay(*period, "--json")

    outcome = json.loads(done.stdout)
    assert (outcome["epoch"], outcome["time"]) == ("2025-01-06T09:30:00+00:00", 5400)
    assert submitted(done) == {"1": 0, "2": 1800}
    assert outcome["applications"]["1"]["finished"] == 5400


def test_the_summary_tells_the_date_and_the_heartbeat(replay):
    assert "\nTime 0 is 2025-01-06T09:00:00 UTC.\n" in replay().stdout
    done = replay("--from=30m", "--heartbeat=1000")
    assert "\nTime 0 is 2025-01-06T09:30:00 UTC. Heartbeat: 16m40s.\n" in done.stdout


@pytest.mark.parametrize(
    ("work", "nodes", "error"),
    [
        ("apps.xml", "work.yaml", "apps.xml:1: error: is XML or HTML"),
        ("jobs.csv", "nodes.json", "nodes.json:1: error: is XML or HTML"),
        ("jobs.csv", "apps.json", "apps.json:1: error: lists applications"),
        ("application_1.lz4", "work.yaml", "application_1.lz4: error: is compressed with lz4"),
    ],
)
def test_a_file_of_the_wrong_kind_is_named_for_what_it_is(capsched, write, work, nodes, error):
    write("jobs.csv", SACCT)
    write("apps.xml", '<?xml version="1.0"?><apps><app><id>a</id></app></apps>')
    write("nodes.json", "<nodes>\n<node><id>n:8041</id></node></nodes>")
    write("apps.json", '{"apps": {"app": [{"resourceSecondsMap": {"entry": {}, "entry": {}}}]}}')
    write("application_1.lz4", "LZ4Block")
    done = capsched("simulate", "queues.yaml", work, "--nodes", nodes)

    (line,) = done.stderr.splitlines()
    assert (done.exit_code, line[: len(error)]) == (1, error)


def test_more_load_is_the_same_work_sooner(replay):
    done = replay("--load=2", "--json")
    assert submitted(done) == {"1": 0, "2": 1800, "3": 5400}
    assert json.loads(done.stdout)["recorded"] is None


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--load=0"], 2, "must be a number above 0"),
        (["--load=nan"], 2, "must be a number above 0"),
        (["--load=1e-9"], 1, "would last over 300 years"),
        (["--from=2025-13-01"], 2, "is not a date like"),
        (["--from=2h", "--until=1h"], 1, "--until is 1h before the start"),
        (["--until=2025-01-05T09:00"], 1, "1d before the start, at 2025-01-06T09:00:00 UTC"),
        (["--from=9999-12-31"], 1, "--from is after all that it holds"),
        (["--from=2025-06-01"], 1, "from 2025-01-06T09:00:00 UTC to 2025-01-06T12:00:00 UTC"),
    ],
)
def test_a_period_that_cannot_be_is_refused(replay, options, status, message):
    done = replay(*options)
    assert (done.exit_code, message in done.stderr) == (status, True)


def test_the_wait_for_a_task_is_shown_beside_that_for_the_am(capsched, write):
    write("one.yaml", "queues: {default: {capacity: 100, maximum-am-resource-percent: 1}}")
    write(
        "late.yaml",
        """
        nodes: [{resources: {memory: 9Gi, vcores: 9}}]
        applications:
          - {user: ann, tasks: [{resources: {memory: 8Gi}, duration: 10m}]}
          - {name: second, user: bob, submit: 1m, am: {memory: 1Gi},
             tasks: [{resources: {memory: 2Gi}, duration: 1m}]}
        """,
    )
    done = capsched("simulate", "one.yaml", "late.yaml", "--csv=out.csv")

    row = ["bob", "1", "0s", "0s", "0s", "9m", "9m", "10m", "10m"]
    assert row in [line.split() for line in done.stdout.splitlines()]
    assert [rows_of("out.csv")["second"][key] for key in ("wait", "task_wait")] == ["0", "540"]
