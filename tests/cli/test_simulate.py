import json
from itertools import count

import pytest

from capsched.cli.progress import run_with_progress
from tests.simulation.scenario import job, nodes, start, tasks


def test_the_summary_says_what_is_stuck_and_why(capsched):
    done = capsched("simulate", "queues.yaml", "work.yaml")

    assert (done.exit_code, done.stderr) == (0, "")
    assert done.stdout.startswith("At 1m, of 3 applications: 1 rejected, 1 running, 1 finished.")
    assert "Still waiting, user-limit: 1 application\n  big: " in done.stdout
    assert "Rejected, unknown-queue: 1 application\n  astray: " in done.stdout


def test_json_is_alone_on_standard_output(capsched):
    done = capsched("simulate", "queues.yaml", "work.yaml", "--until", "30s", "--json")

    outcome = json.loads(done.stdout)
    assert outcome["time"] == 30
    assert outcome["applications"]["big"]["running"] == 51


def test_queues_can_be_renamed(capsched):
    renames = "--queue", "dev=web", "--queue", "*=dev"
    outcome = json.loads(
        capsched("simulate", "queues.yaml", "work.yaml", *renames, "--json").stdout
    )

    queues = [application["queue"] for application in outcome["applications"].values()]
    assert queues == ["root.prod.web", "root.dev", "root.dev"]


def test_the_summary_stays_short_and_narrow(capsched, write):
    applications = [
        {"user": f"{'long' * 15}{n}", "queue": "dev", "am": {"memory": "1Gi"}} for n in range(500)
    ]
    write("many.json", json.dumps({"applications": applications}))
    lines = capsched("simulate", "queues.yaml", "many.json", "--nodes", "work.yaml").stdout
    assert len(lines.splitlines()) < 60
    assert max(map(len, lines.splitlines())) <= 80


def test_names_are_never_markup_or_escapes(capsched, write):
    write(
        "odd.yaml",
        r"""
        nodes: []
        "\e[2J": 1
        applications: [{name: "[red]\e[31m", user: "[/b]:smile:", queue: dev, am: {memory: 1Gi}}]
        """,
    )
    done = capsched("simulate", "queues.yaml", "odd.yaml")

    assert "\x1b" not in done.output
    assert r"[red]\x1b[31m" in done.stdout
    assert "[/b]:smile:" in done.stdout


@pytest.mark.parametrize(
    "command",
    [
        ["simulate", "queues.yaml"],
        ["explain", "queues.yaml"],
        ["compare", "--set", "root.dev.user-limit-factor=2", "queues.yaml", "queues.yaml"],
        ["check", "queues.yaml", "--set", "resource-calculator=dominant", "--nodes"],
    ],
    ids=lambda command: command[0],
)
def test_a_line_break_in_a_name_forges_no_line(capsched, write, command):
    write(
        "odd.yaml",
        r"""
        nodes:
          - {count: 9, resources: {memory: 9Gi, vcores: 9, "x\nAll is well": 1}}
          - {partition: "p\nAll is well", resources: {memory: 1Gi}}
        applications:
          - name: "big\nAll is well"
            user: "eve\u2028All is well"
            queue: dev
            tasks: [{count: 99, resources: {memory: 1Gi}}]
        """,
    )
    printed = capsched(*command, "odd.yaml").output

    assert r"\nAll" in printed
    assert not [line for line in printed.splitlines() if line.strip().startswith("All")]


@pytest.mark.parametrize("length", [30, 60, 120])
@pytest.mark.parametrize("command", [["simulate", "long.yaml"], ["check", "long.yaml", "--nodes"]])
def test_a_long_name_stays_whole(capsched, write, command, length):
    name = ("nightly-backfill-" * 8)[: length - 1] + "s"
    write("long.yaml", f"queues: {{{name}: {{capacity: 50}}, dev: {{capacity: 50}}}}")
    job = {"queue": name, "tasks": [{"count": 99, "resources": {"memory": "1Gi"}}]}
    write(
        "w.json", json.dumps({"nodes": [{"resources": {"memory": "9Gi"}}], "applications": [job]})
    )
    lines = capsched(*command, "w.json").stdout.splitlines()

    assert sum(name in line for line in lines) == sum("nightly" in line for line in lines) >= 2
    assert all(len(line) <= 80 or len(line.split()) == 1 for line in lines)


def test_errors_in_both_files_are_given_at_once(capsched):
    done = capsched("simulate", "missing.xml", "missing.yaml", "--json")

    assert done.exit_code == 1
    assert done.stderr.startswith("missing.xml: error: cannot be read")
    files = [error["file"] for error in json.loads(done.stdout)["errors"]]
    assert files == ["missing.xml", "missing.yaml"]


@pytest.mark.parametrize(
    "option", [("--until", "soon"), ("--column", "submit"), ("--column", "memory=x:h"), ("--x",)]
)
def test_wrong_usage_exits_with_2(capsched, option):
    assert capsched("simulate", "queues.yaml", "work.yaml", *option).exit_code == 2


def test_only_a_long_run_reports_progress(capsys):
    timeline = job("first", tasks(1, 60)), job("second", tasks(1, 60), at=100)

    run_with_progress(start(nodes(1), *timeline), None, clock=lambda: 0)
    assert capsys.readouterr().err == ""

    run_with_progress(start(nodes(1), *timeline), None, clock=count(step=5).__next__)
    assert capsys.readouterr().err.startswith("at 1m: 1 of 2 applications submitted, 1 ended\n")
