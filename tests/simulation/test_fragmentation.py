"""What was stranded, beside a count that goes only by the workload and by where tasks run."""

import math
import random
import statistics
from collections import Counter

import pytest

from capsched import Resource
from capsched.simulation import Node, fragmentation, result
from capsched.simulation.workload import RelabelNode, ResizeNode
from tests.simulation.scenario import job, start, tasks

NAMES = ("memory", "vcores", "gpu")
MODELS = ("t4", "h100")


def queues(placement):
    return {
        "resource-calculator": "dominant",
        "minimum-allocation": {"memory": 0, "vcores": 0},
        "maximum-allocation": {"memory": "64Gi", "vcores": 16},
        "placement": placement,
        "queues": {"a": {"capacity": 100}},
    }


def busy_cluster(seed, jobs, placement="spread"):
    dice = random.Random(seed)

    def size():
        return Resource(memory="32Gi", vcores=16, gpu=dice.choice([0, 4, 8]))

    def labels():
        return {"model": dice.choice(MODELS)}

    def group():
        wanted = Resource(
            memory=dice.choice([1, 4, 20]) * 1024,
            vcores=dice.choice([0.5, 2, 10]),
            gpu=dice.choice([0, 0, 1, 4]),
        )
        selector = dice.choice([{}, {}, labels()])
        return tasks(dice.randint(1, 3), dice.randint(5, 90), wanted, selector=selector)

    cluster = [Node(f"n{number}", size(), labels=labels()) for number in range(4)]
    cluster += [
        Node(model, Resource(memory="32Gi", vcores=16, gpu=8), labels={"model": model})
        for model in MODELS
    ]
    end = jobs * 15
    return start(
        tuple(cluster),
        *(job(f"job{number}", group(), at=dice.randint(0, end)) for number in range(jobs)),
        RelabelNode(dice.randint(0, end), "n0", labels()),
        ResizeNode(dice.randint(0, end), "n1", size()),
        queues=queues(placement),
    )


def counted(simulation):
    workload = simulation.workload
    idle = {node.name: Counter({n: node.resource[n] for n in NAMES}) for node in workload.nodes}
    labels = {node.name: node.labels for node in workload.nodes}
    for event in workload.timeline:
        if event.at <= simulation.now and isinstance(event, RelabelNode):
            labels[event.node] = event.labels
        elif event.at <= simulation.now and isinstance(event, ResizeNode):
            idle[event.node] = Counter({n: event.resource[n] for n in NAMES})
    waiting = []
    for submission in workload.submissions:
        if application := simulation.application(submission.name):
            waiting += submission.tasks if application.pending else []
            for container in application.containers:
                idle[container.node].subtract(dict(container.resource))

    def fits(task, node):
        has_room = all(task.resource[n] <= idle[node][n] for n in NAMES if task.resource[n])
        return has_room and task.selector.items() <= labels[node].items()

    stranded = dict.fromkeys(NAMES, 0)
    for name in NAMES:
        needy = [task for task in waiting if task.resource[name]]
        for node in idle:
            if needy and not any(fits(task, node) for task in needy):
                stranded[name] += max(0, idle[node][name])
    return stranded


def each_second(simulation):
    """Every time in these workloads is a whole number."""
    seconds = []
    simulation.watch(
        lambda later: seconds.extend([counted(simulation)] * round(later - simulation.now))
    )
    simulation.run()
    return {name: [second[name] for second in seconds] for name in NAMES}


def mean_between(seconds, start, end):
    spans = (max(0, min(end, at + 1) - max(start, at)) for at in range(len(seconds)))
    return sum(amount * span for amount, span in zip(seconds, spans, strict=True)) / (end - start)


@pytest.mark.parametrize("placement", ["spread", "pack"])
@pytest.mark.parametrize("seed", range(8))
def test_the_result_equals_a_count_of_every_second(seed, placement):
    simulation = busy_cluster(seed, 40, placement)
    seconds = each_second(simulation)
    stranded = result(simulation)["stranded"]

    assert any(stranded["peak"].values())
    assert not stranded["sampled"]
    for name, amounts in seconds.items():
        times = stranded["times"]
        course = [mean_between(amounts, *times[at : at + 2]) for at in range(len(times) - 1)]
        assert stranded["over_time"][name] == pytest.approx(course, abs=0.01)
        assert stranded["mean"][name] == pytest.approx(sum(amounts) / len(amounts), abs=1e-5)
        assert stranded["peak"][name] == max(amounts)


def test_a_large_run_is_sampled_and_says_so(monkeypatch):
    monkeypatch.setattr(fragmentation, "ALLOWANCE_AT_FIRST", 100)
    monkeypatch.setattr(fragmentation, "ALLOWANCE_PER_STEP", 5)
    simulation = busy_cluster(1, 600)
    instants, readings, read = [], [], simulation.fragmentation.at_present
    monkeypatch.setattr(
        simulation.fragmentation, "at_present", lambda: readings.append(1) or read()
    )
    simulation.watch(instants.append)
    seconds = each_second(simulation)
    stranded = result(simulation)["stranded"]

    assert stranded["sampled"]
    assert len(readings) < len(instants) / 3
    for name, amounts in seconds.items():
        standard_error = statistics.pstdev(amounts) / math.sqrt(len(readings))
        assert abs(stranded["mean"][name] - statistics.mean(amounts)) < 3 * standard_error
        assert 3 * standard_error < statistics.mean(amounts)


def test_a_run_that_takes_no_time_has_only_a_present():
    size = Resource(memory="4Gi", vcores=4)
    three = tasks(2, resource=Resource(memory="3Gi"))
    simulation = start((Node("n", size),), job("wide", three), queues=queues("pack"))
    simulation.run()
    stranded = result(simulation)["stranded"]
    assert stranded["now"] == {"memory": 1024, "vcores": 0}
    assert (stranded["times"], stranded["over_time"]["memory"]) == ([0], [])
