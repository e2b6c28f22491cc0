"""How a workload arrives: under any name, on standard input, in another encoding."""

import json
from pathlib import Path

import pytest

TABLE = "name,user,submit,duration,memory\n1,zoë,2025-01-06,60s,1G\n"
JOB = "{name: 1, tasks: [{resources: {memory: 1Gi}, duration: 60}]}"
YAML = f"# zoë\napplications:\n- {JOB}"
WORKLOADS = {
    "table": TABLE,
    "sacct": "JobID|Submit|Elapsed|ReqMem|Comment\n1|2025-01-06|01:00|1G|nodes: [a]\n",
    "table under a comment": f"# nodes: [a, b]\n{TABLE}",
    "yaml": YAML,
    "tagged yaml": YAML.replace("applications:", "applications: !!seq"),
    "flow yaml": f'{{"applications": [{JOB}]}}',
    "flow yaml with a title": f"{{title: x, applications: [{JOB}]}}",
    "sls": '{"job.id": "1", "job.start.ms": 0, "job.tasks": [{"duration.ms": 60000}]}',
    "swf": "; Version: 2.2\n 1 0 0 60 1 -1 1024 1 -1 -1 1 7 2 -1 1 1 -1 -1\n",
}


@pytest.fixture
def simulate(capsched):
    options = "--nodes", "work.yaml", "--queue", "*=dev", "--json"
    return lambda *more, stdin=None: capsched(
        "simulate", "queues.yaml", *options, *more, stdin=stdin
    )


def job(done):
    return json.loads(done.stdout)["applications"]["1"]


@pytest.mark.parametrize("name", ["export.txt", "-"])
@pytest.mark.parametrize("kind", WORKLOADS)
def test_the_content_tells_the_format_where_the_name_does_not(simulate, name, kind):
    content = WORKLOADS[kind].encode("utf-8-sig")
    Path("export.txt").write_bytes(content)
    assert job(simulate(name, stdin=content if name == "-" else None))["finished"] == 60


def test_a_file_with_named_columns_is_never_yaml(simulate):
    done = simulate("-", "--column", "name=name", stdin=f"nodes: [a, b]\n{TABLE}")
    assert job(done)["finished"] == 60


def test_yaml_with_a_slip_is_refused_as_yaml(simulate):
    assert "did you mean applications?" in simulate("-", stdin=f"application:\n- {JOB}").stderr


def test_yaml_in_utf_16_needs_no_option(simulate):
    assert job(simulate("-", stdin=YAML.encode("utf-16")))["finished"] == 60


def test_an_error_names_standard_input(simulate):
    assert simulate("-", stdin="").stderr == "<stdin>: error: is empty\n"
    assert simulate("-", stdin=TABLE.replace("60s", "?")).stderr.startswith("<stdin>:2: error:")


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_by_an_option(simulate, encoding):
    content = TABLE.encode(encoding)

    assert job(simulate("-", "--encoding", encoding, stdin=content))["user"] == "zoë"
    assert (
        "not UTF-8 text; name its encoding, as in --encoding" in simulate("-", stdin=content).stderr
    )


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [
        ("ascii", ":2: error: is not ascii text"),
        ("ansi9", "unknown encoding"),
        ("hex", "not a text"),
    ],
)
def test_a_wrong_encoding_is_refused(simulate, encoding, cause):
    done = simulate("-", "--encoding", encoding, stdin=TABLE)
    assert (done.exit_code, cause in done.stderr) == (1, True)
