import json

import pytest

from capsched.cli.effects import effect_sentences
from capsched.simulation.experiments.noise import Effect
from capsched.simulation.standings import Party

LIFT = "--set", "root.dev.user-limit-factor=2"


def test_one_file_twice_tries_a_change_to_it(capsched):
    done = capsched("compare", "queues.yaml", "queues.yaml", "work.yaml", *LIFT)

    assert (done.exit_code, done.stderr) == (0, "")
    assert done.stdout.startswith("Beyond the noise: better for root.dev; worse for nobody.")
    assert "root.dev.user-limit-factor: 1 → 2" in done.stdout
    assert "Of 3 applications: 1 gains, 0 lose, 2 unchanged." in done.stdout
    assert "51 GiB → 99 GiB" in done.stdout
    assert "big (ann): running, 48 tasks waiting (user-limit) → running in full" in done.stdout
    assert "root.prod" not in done.stdout


def test_a_queue_that_gains_and_loses_is_named_once():
    effects = [
        Effect(Party("root.a"), "mean-wait", 10, 20, 1, "loses"),
        Effect(Party("root.a"), "mean-turnaround", 90, 60, 1, "gains"),
        Effect(Party("root.b"), "mean-wait", 10, 30, 1, "loses"),
    ]
    assert effect_sentences(effects) == [
        "Beyond the noise: both gains and losses for root.a; worse for root.b."
    ]


def test_no_change_prints_no_table(capsched):
    done = capsched("compare", "queues.yaml", "queues.yaml", "work.yaml")
    assert done.stdout.startswith("No change exceeds the noise.\n\nNo setting differs.")
    assert "Queue and user" not in done.stdout


def test_rejecting_work_leads_as_a_loss(capsched):
    stop = "--set", "root.dev.state=STOPPED"
    done = capsched("compare", "queues.yaml", "queues.yaml", "work.yaml", *stop)
    assert done.stdout.startswith("The change drops 1 more application")
    assert "better for nobody; worse for root.dev" in done.stdout


@pytest.fixture
def crowded(capsched, write):
    """Bob's AM starts at once, and his task waits for Ann's."""
    write("two.yaml", "queues: {a: {capacity: 50, user-limit-factor: 2}, b: {capacity: 50}}")
    write(
        "late.yaml",
        """
        nodes: [{resources: {memory: 9Gi, vcores: 9}}]
        applications:
          - {user: ann, queue: a, tasks: [{count: 4, resources: {memory: 2Gi}, duration: 10m}]}
          - {user: bob, queue: b, submit: 1m, am: {memory: 1Gi},
             tasks: [{resources: {memory: 2Gi}, duration: 1m}]}
        """,
    )
    files = "two.yaml", "two.yaml", "late.yaml"
    return lambda change: capsched("compare", *files, "--repeats=0", "--set", change).stdout


def test_the_wait_for_a_task_is_compared_beside_that_for_the_am(crowded):
    output = crowded("root.a.user-limit-factor=1")
    assert "bob 9m → 0s 9m → 0s" in " ".join(output.split())
    assert "rejects" not in output


def test_gains_beside_rejections_are_called_into_doubt_also_without_repeats(crowded):
    assert "New rejects or kills 1 more, so a gain may only be" in crowded("root.a.state=STOPPED")


def test_without_repeats_there_are_no_bands(capsched):
    arguments = "compare", "queues.yaml", "queues.yaml", "work.yaml", "--json", "--repeats"
    assert json.loads(capsched(*arguments, "0").stdout)["effects"] is None
    assert capsched(*arguments, "1").exit_code == 2


def test_json_has_both_sides_of_every_queue_user_and_application(capsched):
    done = capsched("compare", "queues.yaml", "queues.yaml", "work.yaml", *LIFT, "--json")

    outcome = json.loads(done.stdout)
    ann = outcome["queues"]["root.dev"]["users"]["ann"]
    assert ann == outcome["users"]["ann"]
    assert (ann["gains"], ann["old"]["waiting"], ann["new"]["waiting"]) == (
        1,
        {"user-limit": 60},
        {},
    )
    assert outcome["applications"]["big"]["old"]["reason"] == "user-limit"


def test_simulate_takes_settings_too(capsched):
    done = capsched("simulate", "queues.yaml", "work.yaml", *LIFT, "--json")
    assert json.loads(done.stdout)["applications"]["big"]["running"] == 99


def test_a_history_is_split_once_to_suit_both_files(capsched, write):
    write("jobs.csv", "name,user,queue,submit,duration,memory\nwide,ann,dev,2024-03-01,1h,8G\n")
    smaller = "--set", "maximum-allocation={memory: 2Gi}"
    arguments = "queues.yaml", "queues.yaml", "jobs.csv", "--nodes", "work.yaml", *smaller

    wide = json.loads(capsched("compare", *arguments, "--json").stdout)["applications"]["wide"]
    assert (wide["verdict"], wide["new"]["state"]) == ("same", "finished")


def test_a_mistyped_setting_is_an_error(capsched):
    done = capsched(
        "compare", "queues.yaml", "queues.yaml", "work.yaml", "--set", "root.dev.capcity=5"
    )

    assert done.exit_code == 1
    assert "did you mean root.dev.capacity?" in done.stderr


@pytest.mark.parametrize("setting", ["capacity", "=5"])
def test_a_setting_without_key_and_value_is_wrong_usage(capsched, setting):
    assert capsched("simulate", "queues.yaml", "work.yaml", "--set", setting).exit_code == 2


def test_what_is_wrong_with_both_sides_is_said_once(capsched, write):
    write("odd.yaml", "queues: {dev: {capacity: 100, colour: red}}")

    assert capsched("compare", "no.xml", "no.xml", "work.yaml").stderr.count("no.xml") == 1
    assert capsched("compare", "odd.yaml", "odd.yaml", "work.yaml").stderr.count("\n") == 1


def test_the_comparison_stays_short_and_narrow(capsched, write):
    task = {"count": 3, "resources": {"memory": "1Gi"}, "duration": "100m"}
    applications = [
        {"user": f"{'long' * 9}{n}", "queue": "dev", "tasks": [task]} for n in range(100)
    ]
    write("many.json", json.dumps({"applications": applications}))
    cap = "--set", "root.dev.maximum-capacity=50"
    done = capsched(
        "compare", "queues.yaml", "queues.yaml", "many.json", "--nodes", "work.yaml", *cap
    )

    assert "more)" in done.stdout
    assert len(done.stdout.splitlines()) < 75
    assert max(map(len, done.stdout.splitlines())) <= 80
