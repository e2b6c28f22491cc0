import resource
import subprocess
import sys
from pathlib import Path

import pytest

SIMULATE = "simulate", "queues.yaml", "work.yaml"


def folder():
    return {path: path.read_bytes() for path in Path().iterdir()}


def run(*arguments, **options):
    command = [sys.executable, "-B", "-m", "capsched", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (["--csv", "./work.yaml"], "already reads or writes it"),
        (["--csv", "out", "--report", "out"], "already reads or writes it"),
        (["--report", "nowhere/out.html"], "there is no folder nowhere"),
        (["--report", "."], "it is a folder"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused_before_the_run(capsched, outputs, cause):
    before = folder()
    done = capsched(*SIMULATE, *outputs)

    assert (done.exit_code, done.stdout) == (1, "")
    assert cause in done.stderr
    assert folder() == before


@pytest.mark.parametrize(
    ("command", "room"),
    [
        ([*SIMULATE, "--csv", "old"], 100),
        ([*SIMULATE, "--csv", "new"], 100),
        ([*SIMULATE, "--csv", "old", "--report", "old.html"], 10_000),  # enough for the first
        (["compare", "queues.yaml", *SIMULATE[1:], "--report", "old.html"], 100),
        (["convert", "queues.yaml", "--to", "xml", "--force", "-o", "old"], 100),
    ],
)
def test_a_write_that_fails_changes_no_file(capsched, write, command, room):
    write("old", "earlier")
    write("old.html", "earlier")
    before = folder()
    done = run(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))

    assert (done.returncode, done.stderr) == (
        1,
        f"{command[-1]}: error: cannot be written: File too large\n",
    )
    assert folder() == before


def test_a_link_and_the_permissions_stay(capsched, write):
    real = Path(write("real.csv", "earlier"))
    real.chmod(0o640)
    Path("link.csv").symlink_to(real)
    capsched(*SIMULATE, "--csv", "link.csv")

    assert (real.read_text()[:5], real.stat().st_mode & 0o777) == ("name,", 0o640)
    assert Path("link.csv").is_symlink()


def test_a_pipe_is_written_to(capsched):
    assert run(*SIMULATE, "--csv", "/dev/stdout").stdout.startswith("name,user,")
