"""`--goal`, `tune` and `size`, as commands."""

import json
from pathlib import Path

import pytest

GOAL = "--goal", "user=ann:longest-turnaround<=70m"
HOPELESS = "--goal", "all:longest-turnaround<=30m"
FILES = "own.yaml", "day.yaml"


@pytest.fixture(autouse=True)
def files(write):
    write(
        "own.yaml",
        """
        queues:
          prod: {capacity: 50}
          dev:  # Ann's
            capacity: 50
            user-limit-factor: 1
        """,
    )
    write(
        "day.yaml",
        """
        nodes: [{name: n, count: 4, resources: {memory: 8Gi, vcores: 8}}]
        applications:
          - name: sweep
            user: ann
            queue: dev
            tasks: [{count: 8, resources: {memory: 4Gi}, duration: 1h}]
        """,
    )


def test_simulate_is_a_gate(capsched):
    missed = capsched("simulate", *FILES, *GOAL, "--json")
    (goal,) = json.loads(missed.stdout)["goals"]
    assert (missed.exit_code, goal["goal"], goal["value"], goal["met"]) == (3, GOAL[1], 7200, False)
    assert "NOT MET" in capsched("simulate", *FILES, *GOAL).stdout
    assert (
        capsched("simulate", *FILES, *GOAL, "--set", "root.dev.user-limit-factor=2").exit_code == 0
    )


def test_compare_is_a_gate_for_the_new_file(capsched):
    arguments = "compare", "own.yaml", *FILES, *GOAL, "--json", "--repeats", "0"
    done = capsched(*arguments, "--set", "root.dev.user-limit-factor=2")
    (goal,) = json.loads(done.stdout)["goals"]
    assert (done.exit_code, goal["before"], goal["value"]) == (0, 7200, 3600)
    assert capsched(*arguments).exit_code == 3


@pytest.mark.parametrize("command", ["simulate", "tune", "size"])
def test_a_malformed_goal_is_wrong_usage_and_an_unknown_queue_is_bad_input(capsched, command):
    assert capsched(command, *FILES, "--goal", "dev:wait").exit_code == 2
    done = capsched(command, *FILES, "--goal", "root.deb:p95-wait<=1m")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "did you mean root.dev?" in done.stderr


def test_the_tuned_file_differs_in_one_line_and_passes_the_gate(capsched):
    done = capsched("tune", *FILES, *GOAL, "--output", "new.yaml", "--json")

    answer = json.loads(done.stdout)
    assert (answer["met"], answer["changes"]) == (True, {"root.dev.user-limit-factor": 1.75})
    expected = Path("own.yaml").read_text().replace("factor: 1", "factor: 1.75")
    assert Path("new.yaml").read_text() == expected
    assert capsched("simulate", "new.yaml", "day.yaml", *GOAL).exit_code == 0


def test_tune_writes_nothing_that_misses_a_goal(capsched):
    done = capsched("tune", *FILES, *HOPELESS, "--output", "new.yaml")

    assert (done.exit_code, Path("new.yaml").exists()) == (3, False)
    assert done.stdout.startswith("No setting can meet the goal.")
    assert "own run times make it 1h" in done.stdout


def test_volcano_manifests_are_tuned_in_their_own_fields(capsched, write):
    write(
        "volcano.yaml",
        """
        apiVersion: scheduling.volcano.sh/v1beta1
        kind: Queue
        metadata: {name: dev}
        spec:
          capability: {memory: 16Gi}
        """,
    )
    assert capsched("tune", "volcano.yaml", "day.yaml", *GOAL, "-o", "new.yaml").exit_code == 0
    assert "capability: {memory: 32Gi}" in Path("new.yaml").read_text()


def test_size_answers_for_another_load(capsched, write):
    task = {"resources": {"memory": "8Gi"}, "duration": 100}
    jobs = [{"queue": "a", "submit": 50 * n, "tasks": [task]} for n in range(20)]
    write("steady.json", json.dumps({"applications": jobs}))
    write("one.yaml", "queues: {a: {capacity: 100}}")
    arguments = "one.yaml", "steady.json", "--nodes", "day.yaml", "--goal", "all:p95-wait<=0"

    answers = [capsched("size", *arguments, "--json", "--load", load) for load in "13"]
    assert [json.loads(done.stdout)["nodes"] for done in answers] == [{"n": 2}, {"n": 6}]


def test_the_curve_of_size_has_todays_nodes_however_far_off_they_are(capsched, write):
    wide = Path("day.yaml").read_text().replace("count: 8", "count: 80")
    write("wide.yaml", wide)
    lines = capsched("size", "own.yaml", "wide.yaml", *GOAL).stdout.splitlines()
    rows = {line.split()[0]: line for line in lines if line[:1].isdecimal()}
    assert "#" * 16 in rows["4"]
    assert rows["79"].endswith("met")


def test_size_says_when_more_nodes_cannot_help(capsched):
    done = capsched("size", *FILES, *HOPELESS)
    assert done.exit_code == 3
    assert done.stdout.startswith("More nodes cannot help")


def test_no_time_for_one_run_is_an_error(capsched):
    done = capsched("tune", *FILES, *GOAL, "--time", "0")
    assert (done.exit_code, done.stderr) == (1, "error: not one run ended within --time\n")
