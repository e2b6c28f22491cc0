"""Labels, selectors and topology reach the scheduler."""

from capsched.simulation import Node
from capsched.simulation.workload import AddNode, RelabelNode
from tests.simulation.scenario import SLOT, facts, job, simulate, tasks

H100, T4 = {"model": "h100"}, {"model": "t4"}


def test_a_task_starts_when_a_node_comes_to_match():
    outcome = simulate(
        (Node("a", SLOT * 4, labels=T4),),
        job("first", tasks(selector=H100)),
        RelabelNode(10, "a", H100),
        job("second", tasks(selector=T4), at=20),
        AddNode(30, Node("b", SLOT, labels=T4)),
    )
    assert facts(outcome, "first", "started", "nodes") == (10, {"a": 1})
    assert facts(outcome, "second", "started", "nodes") == (30, {"b": 1})
    assert not outcome["warnings"]


def test_together_waits_for_one_zone_and_prefer_together_does_not():
    cluster = tuple(Node(zone, SLOT * 2, labels={"zone": zone}) for zone in ("east", "west"))
    outcome = simulate(
        cluster,
        job("strict", tasks(3), min_member=3, together="zone"),
        job("loose", tasks(3), min_member=3, prefer_together="zone"),
    )
    assert facts(outcome, "strict", "running") + facts(outcome, "loose", "running") == (0, 3)


def test_a_label_or_value_that_no_node_ever_has_is_pointed_out():
    outcome = simulate(
        (Node("a", SLOT * 4, labels={"model": "H100", "zone": "east"}),),
        job("one", tasks(selector={"model": ("h100", "H100")}), prefer_together="zones"),
        job("two", tasks(selector={"model": "h100"}), together="rack"),
    )
    assert [each["message"] for each in outcome["warnings"]] == [
        "no node has the label zones; did you mean zone?",
        "no node has model=h100; did you mean H100?",
    ]
