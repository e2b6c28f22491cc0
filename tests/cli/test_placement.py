"""Nodes from tables and kubectl, selectors, and what is stranded, on the command line."""

import json

import pytest

from tests.cli.dented import dented
from tests.runtime.kubernetes.manifests import node

PICKY = """
applications:
  - {name: picky, queue: dev,
     tasks: [{count: 3, resources: {memory: 4Gi}, selector: {model: h100}}]}
"""


@pytest.fixture(params=["table", "kubectl"])
def nodes(request, write):
    """A small node with an H100, and a large one without."""
    if request.param == "table":
        return write("nodes.csv", "name,cpu,memory_gib,model\na,8,8,h100\nb,8,92,t4\n")
    items = [
        node("a", memory="8Gi", labels={"model": "h100"}),
        node("b", memory="92Gi", labels={"model": "t4"}),
    ]
    return write("nodes.json", json.dumps({"kind": "List", "items": items}))


def test_every_command_takes_the_nodes(capsched, write, nodes):
    def run(*arguments):
        done = capsched(*arguments, "--nodes", nodes)
        assert done.exit_code == 0, done.output
        return done.stdout

    work = write("picky.yaml", PICKY)
    checked = json.loads(run("check", "queues.yaml", "--json"))
    assert checked["queues"]["root.dev"]["capacity"]["memory"] == 50 * 1024
    assert "50Gi" in run("convert", "queues.yaml", "--to", "volcano")
    simulated = json.loads(run("simulate", "queues.yaml", work, "--json"))
    assert simulated["applications"]["picky"]["nodes"] == {"a": 2}
    compared = json.loads(run("compare", "queues.yaml", "queues.yaml", work, "--json"))
    assert compared["applications"]["picky"]["new"]["pending"] == 1
    assert "model=h100" in run("explain", "queues.yaml", work)


def test_simulate_shows_when_resources_were_stranded(capsched, write):
    _, queues, work = dented(write)
    lines = capsched("simulate", queues, work).stdout.splitlines()
    assert lines[-1].split() == ["gpu", "4", "gpu", "8", "gpu", "··▅███████████▄·········"]

    stranded = json.loads(capsched("simulate", queues, work, "--json").stdout)["stranded"]
    assert stranded["times"] == list(range(0, 6001, 60))
    assert stranded["over_time"]["gpu"] == [0] * 10 + [8] * 50 + [0] * 40
    assert [stranded[figure]["gpu"] for figure in ("now", "mean", "peak")] == [0, 4, 8]
    assert not stranded["sampled"]


def test_compare_shows_that_packing_strands_less(capsched, write):
    arguments = "compare", *dented(write), "--set", "placement=pack"
    lines = capsched(*arguments).stdout.splitlines()
    assert [line.split()[:6] for line in lines if line.startswith("gpu")] == [
        ["gpu,", "old", "4", "gpu", "8", "gpu"],
        ["gpu,", "new", "0", "gpu", "0", "gpu"],
    ]

    stranded = json.loads(capsched(*arguments, "--json").stdout)["stranded"]
    assert (stranded["old"]["mean"]["gpu"], stranded["new"]["mean"]["gpu"]) == (4, 0)


def test_nothing_is_said_if_nothing_was_stranded(capsched, write):
    _, queues, work = dented(write)
    assert "Idle" not in capsched("simulate", queues, work, "--set", "placement=pack").stdout
