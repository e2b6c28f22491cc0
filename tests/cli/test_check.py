import json

import pytest


def row(output, name):
    return next(line.split()[1:] for line in output.splitlines() if line.split()[:1] == [name])


def test_without_nodes_limits_are_shares_of_the_cluster(capsched):
    done = capsched("check", "queues.yaml")
    assert (done.exit_code, done.stderr) == (0, "")
    assert row(done.stdout, "etl") == ["25%", "80%", "2", "100%", "10%", "2,500"]


def test_with_nodes_limits_are_amounts(capsched):
    done = capsched("check", "queues.yaml", "--nodes", "work.yaml")
    assert row(done.stdout, "etl")[:6] == ["25", "GiB", "80", "GiB", "50", "GiB"]

    done = capsched("check", "queues.yaml", "--nodes", "work.yaml", "--json")
    assert json.loads(done.stdout)["queues"]["root.prod.etl"]["user_cap"]["memory"] == 51200


def test_absolute_capacities_are_shown_as_written_without_nodes(capsched, write):
    write("absolute.yaml", "queues: {a: {capacity: {memory: 600Gi, vcores: 120}}}")
    assert row(capsched("check", "absolute.yaml").stdout, "a")[:2] == ["600", "GiB"]


def test_warnings_go_to_standard_error_and_into_the_json(capsched, write):
    write("slip.yaml", "queues:\n  a: {capacity: 100, user-limit-facter: 2}")
    done = capsched("check", "slip.yaml", "--json")

    assert done.exit_code == 0
    assert done.stderr.startswith("slip.yaml:2: warning: ")
    assert [warning["line"] for warning in json.loads(done.stdout)["warnings"]] == [2]


def test_every_error_is_given_with_its_line(capsched, write):
    write("bad.yaml", "queues:\n  a: {capacity: half}\n  b: {capacity: 50, state: asleep}")
    done = capsched("check", "bad.yaml")

    assert (done.exit_code, done.stdout) == (1, "")
    assert "bad.yaml:2: error: " in done.stderr
    assert "bad.yaml:3: error: " in done.stderr


def test_with_nodes_applications_are_counted(capsched):
    done = capsched("check", "queues.yaml", "--nodes", "work.yaml", "--am", "memory=1Gi")
    assert row(done.stdout, "root.dev") == ["10", "5", "5"]

    done = capsched("check", "queues.yaml", "--nodes", "work.yaml", "--json")
    at_once = json.loads(done.stdout)["queues"]["root.dev"]["at_once"]
    assert at_once == {"idle": 5, "busy": 2, "one_user": 2}
    assert capsched("check", "queues.yaml", "--am", "large").exit_code == 2


def test_strict_fails_on_a_warning_unless_its_code_is_ignored(capsched):
    arguments = ["check", "queues.yaml", "--set", "root.dev.maximum-capacity=80"]

    assert capsched(*arguments).stderr.endswith("[unreachable-maximum]\n")
    assert capsched(*arguments).exit_code == 0
    assert capsched(*arguments, "--strict").exit_code == 1
    assert capsched(*arguments, "--strict", "--ignore", "unreachable-maximum").exit_code == 0


@pytest.mark.parametrize(
    ("old_b", "new", "verdict", "codes"),
    [
        ("", "queues: {a: {capacity: 70}, b: {capacity: 30}}", "accepted", []),
        ("", "queues: {a: {capacity: 100}}", "refused", ["reload-refused"]),
        (
            ", state: stopped",
            "queues: {a: {capacity: 100}}",
            "accepted-if-empty",
            ["must-be-empty"],
        ),
        (
            "",
            "maximum-allocation-mb: 4096\nqueues: {a: {capacity: 50}, b: {capacity: 50}}",
            "refused",
            ["reload-refused"] * 2,
        ),
        (
            "",
            "resource-calculator: dominant\nqueues: {a: {capacity: 50}, b: {capacity: 50}}",
            "accepted",
            ["needs-restart"],
        ),
    ],
    ids=["resized", "dropped", "dropped once stopped", "smaller containers", "calculator"],
)
def test_whether_hadoop_would_take_the_refresh(capsched, write, old_b, new, verdict, codes):
    write("old.yaml", f"queues: {{a: {{capacity: 50}}, b: {{capacity: 50{old_b}}}}}")
    done = capsched("check", write("new.yaml", new), "--previous", "old.yaml", "--json")
    result = json.loads(done.stdout)

    assert (result["refresh"], done.exit_code) == (verdict, int(verdict == "refused"))
    assert [problem["code"] for problem in result["errors"] + result["warnings"]] == codes


def test_hadoop_would_refuse_a_refresh_to_a_policy_that_it_lacks(capsched):
    capsched("convert", "queues.yaml", "-o", "old.xml")
    policy = "root.dev.ordering-policy=fair-share"
    capsched("convert", "queues.yaml", "-o", "new.xml", "--set", policy)
    done = capsched("check", "new.xml", "--previous", "old.xml")

    assert done.exit_code == 1
    assert "Hadoop has no ordering-policy fair-share" in done.stderr


def test_settings_for_waiting_that_have_no_effect_are_pointed_out(capsched):
    idle = "--set", "backfill-order=shortest-first", "--set", "root.dev.minimum-run-time=5m"
    warnings = capsched("check", "queues.yaml", *idle).stderr

    assert "backfill-order has no effect without backfill" in warnings
    assert "minimum-run-time of root.dev has no effect without preemption" in warnings


def test_what_each_can_count_on_is_a_share_or_an_amount(capsched):
    reclaim = "--set", "preemption.policy=reclaim"
    shares = json.loads(capsched("check", "queues.yaml", "--json").stdout)
    done = capsched("check", "queues.yaml", *reclaim, "--nodes", "work.yaml", "--json")
    amounts = json.loads(done.stdout)["queues"]["root.dev"]["assured"]

    assert shares["queues"]["root.dev"]["assured"]["if_none_ends"] == 0.2
    assert shares["threats"][0]["code"] == "no-preemption"
    assert amounts["if_none_ends"] == {"memory": 51200}


@pytest.mark.parametrize("least", ["1", "100m"])
def test_cores_that_a_queue_can_count_on_are_given_in_cores(capsched, write, least):
    head = f"resource-calculator: dominant\nminimum-allocation: {{memory: 1Gi, vcores: {least}}}\n"
    write("halves.yaml", head + "queues: {a: {capacity: 50}, b: {capacity: 50}}")
    write("node.yaml", "nodes: [{resources: {memory: 64Gi, vcores: 32}}]")
    done = capsched("check", "halves.yaml", "--nodes", "node.yaml", "--json")
    assert json.loads(done.stdout)["queues"]["root.a"]["assured"]["as_tasks_end"]["vcores"] == 16


def test_without_nodes_amounts_give_no_figures(capsched, write):
    write("absolute.yaml", "queues: {a: {capacity: {memory: 600Gi, vcores: 120}}}")
    assert "give --nodes to see who can starve" in capsched("check", "absolute.yaml").stdout


def test_a_warning_about_many_queues_is_printed_once(capsched, write):
    lines = [f"  q{n}: {{capacity: 20, maximum-capacity: {50 + n}}}\n" for n in range(5)]
    write("many.yaml", "backfil: true\nplacment: pack\nqueues:\n" + "".join(lines))
    done = capsched("check", "many.yaml", "--json")

    assert len(done.stderr.splitlines()) == 3
    assert "(and 4 more like it, at lines 5, 6, 7, 8) [unreachable-maximum]" in done.stderr
    assert len(json.loads(done.stdout)["warnings"]) == 7


def test_a_yarn_site_that_is_not_read_is_pointed_out(capsched, write):
    capsched("convert", "queues.yaml", "-o", "capacity-scheduler.xml")
    write("yarn-site.xml", "<configuration/>")
    done = capsched("check", "capacity-scheduler.xml", "--strict")

    assert done.exit_code == 0
    assert done.stderr.startswith("yarn-site.xml: note: not read")
    assert capsched("check", ".").stderr == capsched("check", "queues.yaml").stderr == ""


def test_a_partition_that_a_queue_cannot_use_shows_no_limits(capsched, write):
    write(
        "labels.yaml",
        """
        queues:
          a: {capacity: 50, accessible-node-labels: {gpu: {capacity: 100}}}
          b: {capacity: 25, accessible-node-labels: []}
          c: {capacity: 25}
        """,
    )
    table = capsched("check", "labels.yaml").stdout.partition("Partition gpu")[2]
    assert (row(table, "b"), row(table, "c")) == (["no", "access"], ["no", "share"])
