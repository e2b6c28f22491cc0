import os
import re
import subprocess
import sys

import pytest

from capsched.simulation import Simulation

SIMULATE = [sys.executable, "-m", "capsched", "simulate", "queues.yaml", "work.yaml"]


def test_the_version_says_whether_the_engine_is_compiled(capsched):
    assert re.fullmatch(r"capsched \S+ \((compiled|pure Python)\)\n", capsched("--version").stdout)


def test_the_library_loads_no_terminal_code():
    code = "import sys, capsched.simulation; assert not {'click', 'rich'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_interrupt_is_no_traceback(capsched, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Simulation, "step", interrupt)
    done = capsched("simulate", "queues.yaml", "work.yaml")
    assert (done.exit_code, done.stderr.strip()) == (130, "interrupted")


def test_a_closed_pipe_is_no_traceback(capsched):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(SIMULATE, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert done.stderr == b""


def test_an_ascii_terminal_gets_escapes_for_other_letters(capsched, write):
    write("work.yaml", "{nodes: [], applications: [{user: zoë, queue: dev, am: {memory: 1Gi}}]}")
    ascii_only = {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = subprocess.run(SIMULATE, env=ascii_only, capture_output=True, check=True)
    assert rb"zo\xeb" in done.stdout


def test_the_help_lists_every_command(capsched):
    listed = re.findall(r"^  (\w+)  ", capsched("--help").stdout, re.MULTILINE)
    assert " ".join(listed) == "check compare convert explain kubernetes simulate size tune"


def test_a_command_loads_no_other():
    code = (
        "import sys, capsched.cli; capsched.cli.main(['kubernetes', '-h'], standalone_mode=False);"
        "assert not {'capsched.cli.check', 'capsched.simulation', 'rich'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("module", ["attrs", "click", "capsched.core"])
def test_an_interrupt_during_an_import_is_no_traceback(module):
    code = f"""if True:
        import runpy, signal, sys
        def interrupt(event, arguments):
            if event == "import" and arguments[0] == {module!r}:
                signal.default_int_handler(signal.SIGINT, None)
        sys.addaudithook(interrupt)
        runpy.run_module("capsched", run_name="__main__")
    """
    done = subprocess.run([sys.executable, "-c", code, "check"], capture_output=True, check=False)
    assert (done.returncode, b"Traceback" in done.stderr) == (130, False)
