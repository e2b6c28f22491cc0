"""The oracle itself: it is repeatable and offline, and generated scenarios keep it busy."""

from __future__ import annotations

import socket
from collections import Counter

import pytest

from tests.oracle.generate import generate
from tests.oracle.generator.cluster_settings import DOMINANT
from tests.oracle.generator.tree import PREFIX
from tests.oracle.hadoop import Hadoop, OracleError


@pytest.fixture(scope="module")
def oracle():
    with Hadoop() as hadoop:
        yield hadoop


def test_a_scenario_does_not_depend_on_those_before_it(oracle):
    scenarios = [generate(seed, preemption=seed % 2 == 1) for seed in range(30)]
    forwards = [oracle.run(scenario) for scenario in scenarios]
    backwards = [oracle.run(scenario) for scenario in reversed(scenarios)]
    assert forwards == backwards[::-1]


def test_the_resource_types_of_one_scenario_do_not_hang_the_next():
    queues = {f"{PREFIX}root.queues": "a", f"{PREFIX}root.a.capacity": "100"}
    gpus = {"yarn.resource-types": "yarn.io/gpu", f"{PREFIX}resource-calculator": DOMINANT}
    node = {"node": "n", "resources": {"memory": 8192, "vcores": 8}, "partition": "x"}
    calls = [{"call": "add_node", **node}, {"call": "heartbeat", "node": "n"}]
    idle = {"partitions": {"x": False}, "calls": calls}
    with Hadoop() as fresh:
        results = [fresh.run(idle | {"properties": p}) for p in (queues | gpus, queues)]
    assert results == [{"results": [{}, {}]}] * 2


def test_generated_scenarios_allocate_reserve_and_preempt(oracle):
    reached = Counter()
    for seed in range(40):
        results = oracle.run(generate(seed, preemption=True)).get("results", [])
        reached.update({field for result in results for field in result})
    assert reached["allocated"] >= 36
    assert min(reached["reserved"], reached["unreserved"], reached["warned"]) >= 18


def test_a_timed_run_makes_the_same_allocations(oracle):
    scenario = generate(1)
    plain, timed = oracle.run(scenario), oracle.run(scenario | {"time": True})
    assert timed["seconds"] > 0
    assert [result.get("allocated") for result in timed["results"]] == [
        result.get("allocated") for result in plain["results"]
    ]


def test_an_include_that_is_a_url_is_not_followed(oracle, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        (tmp_path / "capacity-scheduler.xml").write_text(
            '<configuration xmlns:xi="http://www.w3.org/2001/XInclude">'
            f'<xi:include href="http://127.0.0.1:{server.getsockname()[1]}/queues.xml"/>'
            "</configuration>"
        )
        assert "refused" in oracle.run({"folder": str(tmp_path), "calls": []})
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_malformed_scenario_is_an_error(oracle):
    with pytest.raises(OracleError, match="unknown call"):
        oracle.run(generate(1) | {"calls": [{"call": "dance"}]})
