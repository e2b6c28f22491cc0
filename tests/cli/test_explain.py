import json
import shlex

import pytest

from tests.diagnosis.replies import application, at_the_user_limit, replies, save

NODES = "nodes: [{name: n, count: 10, resources: {memory: 10Gi, vcores: 10}}]\n"


def workload(write, *applications):
    lines = "".join(f"  - {{{each}}}\n" for each in applications)
    return write("jobs.yaml", f"{NODES}applications:\n{lines}")


def tasks(count, more=""):
    return f"tasks: [{{count: {count}, resources: {{memory: 1Gi}}{more}}}]"


def test_all_that_is_stuck_at_the_end_is_explained(capsched):
    done = capsched("explain", "queues.yaml", "work.yaml")

    assert done.exit_code == 0
    assert "big is waiting: user ann is at the user limit in root.dev." in done.stdout
    assert "astray was rejected: there is no queue nowhere" in done.stdout
    assert "brief" not in done.stdout


def test_the_line_to_try_works_as_it_is_printed(capsched):
    printed = capsched("explain", "queues.yaml", "work.yaml", "--app", "big", "--whole").stdout
    options = shlex.split(printed.partition("Try it: ")[2])
    done = capsched(
        "explain", "queues.yaml", "work.yaml", "--app", "big", "--until", "1h", *options
    )

    assert "big is not waiting" in done.stdout


def test_an_application_that_finishes_is_explained_when_it_first_waits(capsched, write):
    jobs = workload(write, f"name: slow, queue: dev, submit: 5m, {tasks(80, ', duration: 1m')}")

    assert capsched("explain", "queues.yaml", jobs).stdout == (
        "At 7m, no application waits or was rejected.\n"
    )
    assert capsched("explain", "queues.yaml", jobs, "--app", "slow").stdout.startswith(
        "At 5m:\n\nslow is waiting"
    )
    done = capsched("explain", "queues.yaml", jobs, "--app", "slow", "--until", "1m")
    assert (done.exit_code, "submitted only at 5m" in done.stderr) == (1, True)


def test_applications_that_wait_alike_are_explained_once(capsched, write):
    jobs = workload(write, *(f"name: j{n}, queue: dev, {tasks(60)}" for n in range(4)))
    result = json.loads(capsched("explain", "queues.yaml", jobs, "--json").stdout)
    (first,) = result["applications"].values()

    assert first["alike"] == ["j1", "j2", "j3"]
    assert first["suggestions"][0]["changes"][0]["source"] == {"file": "queues.yaml", "line": 8}


@pytest.mark.parametrize(
    ("setting", "change"),
    [
        ("state: stopped", "queues.a.state to RUNNING"),
        ("maximum-applications: 1", "queues.a.maximum-applications to 2"),
        ("acl_submit_applications: ann", "queues.a.acl_submit_applications to ann,bob"),
        ("maximum-allocation: {memory: 1Gi}", "queues.a.maximum-allocation to {memory: 2Gi}"),
    ],
)
def test_a_rejection_is_explained_as_of_its_moment(capsched, write, setting, change):
    closed = "acl.enable: true\nacl_submit_applications: ann\nacl_administer_queue: ann\n"
    queues = f"queues: {{a: {{capacity: 100, {setting}}}}}"
    write("strict.yaml", closed * ("acl" in setting) + queues)
    jobs = workload(
        write,
        f"name: first, user: ann, queue: a, {tasks(1, ', duration: 1m')}",
        "name: second, user: bob, queue: a, tasks: [{resources: {memory: 2Gi}}]",
    )
    assert change in capsched("explain", "strict.yaml", jobs, "--app", "second").stdout


def test_saved_replies_are_explained_with_what_they_leave_open(capsched):
    done = capsched("explain", "--rm", save(at_the_user_limit()), "--app", "application_1_0001")

    assert "user-limit-factor to 1.02 or more" in done.stdout
    assert "The replies do not tell:" in done.stdout


def test_names_in_replies_stay_text(capsched):
    folder = save(replies([application(1, "\x1b[2Jalice", 51, [(30, 1)])]))
    assert "user \\x1b[2Jalice is" in capsched("explain", "--rm", folder).stdout


def test_the_sample_replies_are_read(capsched, shared_data):
    for reply in (shared_data / "rm-rest").iterdir():
        done = capsched("explain", "--rm", str(reply))
        assert (done.exit_code, done.stderr) == (0, "")
        assert "the apps reply is missing" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("queues.yaml", 2, "either QUEUES and WORKLOAD, or --rm"),
        ("queues.yaml work.yaml --rm saved", 2, "either"),
        ("--rm saved --until 5m", 2, "do not go with --rm"),
        ("--rm nowhere", 1, "nowhere: error: cannot be read"),
        ("queues.yaml work.yaml --app bigg", 1, "did you mean big?"),
    ],
)
def test_mistakes_are_named(capsched, arguments, status, cause):
    done = capsched("explain", *arguments.split())
    assert (done.exit_code, cause in done.stderr) == (status, True)


def test_one_that_waits_for_a_reservation_is_not_grouped_with_its_owner(capsched, write):
    write("one.yaml", "queues: {default: {capacity: 100}}")
    jobs = workload(
        write,
        f"name: first, {tasks(60)}",
        f"name: wide, min-member: 100, {tasks(100)}",
        f"name: later, {tasks(1)}",
    )
    printed = capsched("explain", "one.yaml", jobs, "--until", "1m").stdout

    assert "wide is waiting" in printed
    assert "Room is kept for wide" in printed
