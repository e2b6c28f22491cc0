"""`--output` and `--scheduler-conf`, as `explain` has them."""

import shutil
from pathlib import Path

import pytest

CONF = Path(__file__).parents[2] / "conf"
WORK = str(CONF / "workload.yaml")


def test_the_written_fix_starts_the_application(capsched):
    old = Path("queues.yaml").read_text()
    options = ("work.yaml", "--app", "big", "--until", "1h")
    done = capsched("explain", "queues.yaml", *options, "--whole", "-o", "new.yaml")

    assert "new.yaml: note: written" in done.stderr
    assert Path("queues.yaml").read_text() == old
    fixed = old.replace("dev: {capacity: 50", "dev: {capacity: 50, user-limit-factor: 1.95")
    assert Path("new.yaml").read_text() == fixed
    assert "big is not waiting" in capsched("explain", "new.yaml", *options).stdout


def test_a_folder_is_written_as_a_folder_or_as_its_queue_file(capsched, write):
    Path("conf").mkdir()
    shutil.copy(CONF / "capacity-scheduler.xml", "conf")
    write("conf/yarn-site.xml", "<configuration/>")
    for output in ("new", "new.xml"):
        assert capsched("explain", "conf", WORK, "--output", output).exit_code == 0

    assert Path("new/yarn-site.xml").read_text() == "<configuration/>"
    assert Path("new/capacity-scheduler.xml").read_text() == Path("new.xml").read_text()
    assert "<value>1.04</value>" in Path("new.xml").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "queues.yaml"], "it is QUEUES, which is kept"),
        (["-o", "work.yaml"], "already reads or writes it"),
        (["-o", "x", "--scheduler-conf", "x"], "already reads or writes it"),
        (["-o", "no/such.yaml"], "there is no folder no"),
        (["-o", "new.yaml", "--app", "brief"], "no change of a setting would help"),
    ],
)
def test_a_refusal_leaves_every_file_as_it_was(capsched, options, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = capsched("explain", "queues.yaml", "work.yaml", *options)

    assert (done.exit_code, cause in done.stderr) == (1, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_fixes_that_were_tried_apart_are_not_written_together(capsched, write):
    other = "  - {name: also, queue: web, tasks: [{count: 99, resources: {memory: 1Gi}}]}\n"
    write("work.yaml", Path("work.yaml").read_text() + other)
    done = capsched("explain", "queues.yaml", "work.yaml", "-o", "new.yaml")

    assert "big, also need different changes; choose one with --app" in done.stderr
