"""Hadoop's recorded answers, replayed without Java. README.md says how to record them again."""

from pathlib import Path

import pytest
from attrs import evolve

from capsched.allocation import heartbeat
from capsched.model import vector
from capsched.model.vector import Vector
from capsched.queues import formulas
from capsched.queues.queue import QueueUsage
from tests.oracle.differential import compare, load

RECORDS = load(Path(__file__).with_name("recorded.json.xz"))


def test_capsched_repeats_every_recorded_decision_and_figure():
    tally = compare(RECORDS)
    assert tally.mismatches == {}
    gates = ["queue-am-limit", "user-am-limit", "max-parallel-apps", "queue-maximum", "user-limit"]
    outcomes = ["reserved", "unreserved", "lost", "moved", "preempted", "queue-added"]
    expected = [f"waited: {gate}" for gate in gates] + [f"event: {kind}" for kind in outcomes]
    assert [name for name in expected if not tally.reached[name]] == []


def one_container_more(formula):
    return lambda *arguments: formula(*arguments).plus(Vector(1024))


def waits_for_twelve_at_most(closeness):
    def wrong(ask, node, nodes, delays, is_reserved):
        capped = evolve(delays, node_delay=min(delays.node_delay, 12))
        return closeness(ask, node, nodes, capped, is_reserved)

    return wrong


def most_served_first(rank):
    def wrong(usage):
        rank(usage)
        usage.load = -usage.load

    return wrong


@pytest.mark.skipif(not vector.__file__.endswith(".py"), reason="compiled code cannot be patched")
@pytest.mark.parametrize(
    ("owner", "name", "spoil"),
    [
        (formulas, "user_limit", one_container_more),
        (formulas, "am_limit", one_container_more),
        (QueueUsage, "rank", most_served_first),
        (heartbeat, "closeness", waits_for_twelve_at_most),
    ],
)
def test_a_planted_fault_is_caught_by_the_decisions_alone(monkeypatch, owner, name, spoil):
    monkeypatch.setattr(owner, name, spoil(getattr(owner, name)))
    assert any(compare([without_figures(recorded)]).mismatches for recorded in RECORDS)


def without_figures(recorded):
    pairs = zip(recorded["scenario"]["calls"], recorded["hadoop"]["results"], strict=True)
    calls, results = zip(*[pair for pair in pairs if pair[0]["call"] != "checkpoint"], strict=True)
    scenario = recorded["scenario"] | {"calls": calls}
    return recorded | {"scenario": scenario, "hadoop": {"results": results}}
