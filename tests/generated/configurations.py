"""A seeded pool of configurations. Those of one family can be reloaded over one another."""

from __future__ import annotations

from functools import cache
from random import Random

from tests.generated.steps import Configuration
from tests.placement import choices as places

FAMILIES, VARIANTS = 1000, 3
TREES = [
    {"a": {}},
    {"a": {}, "b": {}},
    {"a": {}, "b": {}},
    {"a": {}, "b": {}, "c": {}},
    {"p": {"a": {}, "b": {}}, "c": {}},
    {"p": {"a": {}, "b": {}}, "q": {"c": {}, "d": {}}},
]
PERCENTAGES = {
    1: [[100]],
    2: [[50, 50], [25, 75], [70, 30], [50, 50], [60, 40], [90, 10], [100, 0]],
    3: [[50, 25, 25], [20, 30, 50], [10, 80, 10]],
}
ORDERINGS = [
    *("fifo", "fifo", "fifo", "fair", "fair", "fifo-for-pending-apps", "fewest-pending"),
    *("fair-share", "fair-share", "smallest-first", "smallest-first"),
]
# Short enough to run out within a case, whose clock moves by seconds and at times by minutes
TIMES = ["2s", "10s", "10m"]
ORDERING_POLICIES = {"fewest-pending": lambda app: (app.pending, -app.priority)}


class Family:
    """What a reload may not change: the tree, the calculator and the minimum allocation."""

    def __init__(self, number):
        rng = Random(f"family {number}")
        self.number = number
        self.tree = rng.choice(TREES)
        self.mode = rng.choice(["percent", "percent", "weight", "absolute", "deserved", "deserved"])
        self.dominant = rng.random() < 0.6
        self.has_gpus = self.dominant and rng.random() < 0.4
        self.has_minimum = rng.random() < 0.8
        self.has_partition = rng.random() < 0.3
        self.exclusive = rng.random() < 0.4
        self.creates_queues = self.mode == "weight" and "p" in self.tree
        self.leaves = [leaf for name, below in self.tree.items() for leaf in below or [name]]
        if self.creates_queues:
            self.leaves.append("root.p.new")


family = cache(Family)


@cache
def configuration(family, variant):
    name = f"variant {family.number} {variant}"
    settings = _settings(Random(name), family, variant)
    if drawn := places.stream(name, 0.7):
        for key, placement in drawn.placements(list(family.tree)).items():
            queue = key.rpartition(".")[0]
            (settings["queues"][queue] if queue else settings)["placement"] = placement
    return Configuration(settings)


def _some(rng, chance, choices):
    """Each setting with that chance, and then with one of its values."""
    return {key: rng.choice(values) for key, values in choices.items() if rng.random() < chance}


def _settings(rng, family, variant):
    least = int(family.has_minimum)
    settings = {
        "capacity-mode": "deserved" if family.mode == "deserved" else "legacy",
        "resource-calculator": "dominant" if family.dominant else "default",
        "minimum-allocation": {"memory": 1024 * least, "vcores": least},
        "maximum-allocation": {"memory": "16Gi", "vcores": 16},
        "max-application-priority": 5,
        "maximum-am-resource-percent": rng.choice([0.1, 0.3, 1, 1]),
        "backfill": rng.random() < 0.4,
        "node-locality-delay": rng.choice([0, 1, 40]),
        "queues": _queues(rng, family, family.tree, (rng.choice([12, 20]), 8), variant),
    }
    settings |= _some(
        rng,
        0.15,
        {
            "user-limit-rule": ["hadoop-2"],
            "am-limits": [False],
            "user.max-parallel-apps": [2, 3],
            "reservations-continue-look-all-nodes": [False],
            "per-node-heartbeat.multiple-assignments-enabled": [False],
            "per-node-heartbeat.maximum-offswitch-assignments": [3, 100],
            "rack-locality-additional-delay": [0, 1],
        },
    )
    settings |= _some(rng, 0.4, {"expected-run-time": ["history", "history", "estimate"]})
    if settings["backfill"]:
        settings |= _some(rng, 0.6, {"backfill-order": ["shortest-first"] * 3 + ["arrival"]})
    settings["root"] = _parent(rng)
    if family.has_partition:
        settings["node-labels"] = {"x": {"exclusive": family.exclusive}}
    monitors = ["queue-removal"] if family.creates_queues else []
    if rng.random() < 0.75:
        settings["preemption"] = _preemption(rng)
        monitors.append("preemption")
    if monitors:
        settings["monitor"] = {"enable": True, "policies": monitors}
    return settings


def _preemption(rng):
    settings = {"max-wait-before-kill": rng.choice(["0s", "3s", "15s"])}
    if rng.random() < 0.08:
        settings["observe-only"] = True
    if rng.random() < 0.6:
        inside_a_leaf = _some(rng, 0.4, {"by-priority": [True], "between-users": [True]})
        return settings | inside_a_leaf | {"policy": "reclaim"}
    settings |= {
        "policy": "proportional",
        "total-preemption-per-round": rng.choice([0.1, 1, 1]),
        "natural-termination-factor": rng.choice([0.2, 1, 1]),
    }
    balance = {"enabled": True, "max-wait-before-kill": "3s"}
    settings |= _some(
        rng,
        0.25,
        {
            "max-ignored-over-capacity": [0],
            "conservative-drf": [True],
            "preemption-to-balance-queue-after-satisfied": [balance],
        },
    )
    if rng.random() < 0.5:
        settings["intra-queue-preemption"] = {
            "enabled": True,
            "minimum-threshold": rng.choice([0, 0.5]),
            "max-allowable-limit": rng.choice([0.2, 1]),
            "preemption-order-policy": rng.choice(["userlimit_first", "priority_first"]),
        }
    return settings


def _queues(rng, family, tree, gigabytes, variant):
    """`gigabytes` is what amounts divide, in the default partition and in the other."""
    queues = {}
    choices = PERCENTAGES[len(tree)][: 3 if any(tree.values()) else None]  # no parent gets nothing
    shares, on_partition = rng.choice(choices), rng.choice(choices)
    for (name, below), share, there in zip(tree.items(), shares, on_partition, strict=True):
        amounts = gigabytes[0] * share // 100, gigabytes[1] * there // 100
        queue = queues[name] = _capacities(rng, family, share, amounts[0], tree is family.tree)
        queue |= _some(
            rng,
            0.07,
            {"disable-preemption": [True], "reclaimable": [False], "max-parallel-apps": [1, 2, 3]},
        )
        queue |= _some(rng, 0.25, {"priority": [1, 2]})
        queue |= _some(rng, 0.12, {"minimum-run-time": TIMES})
        if family.has_partition:
            capacity = _capacity(family, there, amounts[1])
            queue["accessible-node-labels"] = {"x": {"capacity": capacity}}
        if below:
            queue["queues"] = _queues(rng, family, below, amounts, variant)
            queue |= _parent(rng)
        else:
            queue |= _leaf(rng, family, variant)
        if name == "p" and family.creates_queues:
            queue["auto-queue-creation-v2"] = {"enabled": True}
    return queues


def _amount(family, gigabytes):
    gpus = {"gpu": gigabytes // 4} if family.has_gpus else {}
    return {"memory": gigabytes * 1024, "vcores": gigabytes, **gpus}


def _capacity(family, share, gigabytes):
    if family.mode == "percent":
        return share
    return f"{share // 10}w" if family.mode == "weight" else _amount(family, gigabytes)


def _capacities(rng, family, share, gigabytes, below_root):
    queue = {"capacity": _capacity(family, share, gigabytes)}
    if rng.random() < 0.2:
        if family.mode in ("percent", "weight"):
            queue["maximum-capacity"] = min(100, share + rng.choice([0, 20, 40]))
        else:
            more = rng.choice([0, 2, 6]) if below_root else 0
            queue["maximum-capacity"] = _amount(family, gigabytes + more)
    if gigabytes and rng.random() < (0.25 if family.mode == "deserved" else 0.08):
        queue["guarantee"] = {"memory": 1024 * rng.randint(1, min(gigabytes, 4))}
    elif family.mode == "deserved" and rng.random() < 0.15:
        queue["capacity"] = rng.choice(["1w", "2w", {"memory": gigabytes * 1024}])
    return queue


def _parent(rng):
    orderings = ["utilization", *["priority-utilization", "fair-share"] * 2]
    parent = _some(rng, 0.45, {"ordering-policy": orderings})
    if parent.get("ordering-policy") == "fair-share":
        parent |= _some(rng, 0.7, {"usage-half-life": TIMES})
    return parent


def _leaf(rng, family, variant):
    leaf = {
        "ordering-policy": rng.choice(ORDERINGS),
        "user-limit-factor": rng.choice([1, 1.5, 2, 10, 10, -1, -1, -1]),
        "minimum-user-limit-percent": rng.choice([100, 100, 50, 25]),
    }
    if leaf["ordering-policy"] == "fair" and rng.random() < 0.3:
        leaf["ordering-policy.fair.enable-size-based-weight"] = True
    if leaf["ordering-policy"] == "fair-share":
        leaf |= _some(rng, 0.7, {"usage-half-life": TIMES})
    if leaf["ordering-policy"] in ("fair-share", "smallest-first"):
        leaf |= _some(rng, 0.7, {"promote-after": TIMES})
    rare = {
        "user-settings.ann.weight": [0.5],
        "pending-ordering-policy": ["fifo", "fair", "fewest-pending"],
        "intra-queue-preemption.disable-preemption": [True],
        "maximum-applications": [4],
    }
    if family.has_partition:
        rare["default-node-label-expression"] = ["x"]
    if variant:
        rare["state"] = ["stopped"]
    return leaf | _some(rng, 0.08, rare)
