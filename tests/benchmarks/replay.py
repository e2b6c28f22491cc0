"""Times a script on the public API, in a process of its own: `replay SCRIPT [--each-call]`."""

from __future__ import annotations

import gc
import hashlib
import json
import statistics
import sys
import time
from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from capsched import CapacityScheduler, Resource
from capsched.config import from_properties
from tests.oracle.hosts import Hosts

Json = dict[str, Any]
HEARTBEAT, RELEASE, OTHER = range(3)


def digest(grants: list[tuple[str, str]], ended: int) -> str:
    """Of (application, node) for every container in order, and of how many were preempted."""
    return hashlib.sha256(json.dumps([grants, ended]).encode()).hexdigest()[:16]


class Replay:
    """Calls are turned into arguments first, as the oracle does, so parsing is not timed."""

    def __init__(self, scenario: Json) -> None:
        self.scheduler = CapacityScheduler(from_properties(scenario["properties"]))
        self.hosts = Hosts(scenario["calls"])
        self.apps = {}
        self.granted = []
        self.preempted = 0
        self._resources = {}
        calls = scenario["calls"]
        mark = calls.index({"call": "start_clock"})
        self.setup = [self._prepare(call) for call in calls[:mark]]
        self.timed = [self._prepare(call) for call in calls[mark + 1 :]]

    def _resource(self, amounts: Json) -> Resource:
        return self._resources.setdefault(json.dumps(amounts), Resource(amounts))

    def _prepare(self, call: Json) -> tuple[int, Any]:
        scheduler, apps, kind = self.scheduler, self.apps, call["call"]
        if kind == "heartbeat":
            return HEARTBEAT, self.hosts[call["node"]]
        if kind == "release":
            return RELEASE, call["grant"]
        size = self._resource(call.get("resources") or call.get("am") or {})
        config = from_properties(call["properties"]) if kind == "reload" else None

        def submit() -> None:
            name, user, queue = call["app"], call["user"], call["queue"]
            apps[name] = scheduler.submit_application(name=name, user=user, queue=queue, am=size)

        def monitor() -> None:
            self.preempted += len(scheduler.advance(call["now"] / 1000))

        return OTHER, {
            "add_node": lambda: scheduler.add_node(self.hosts[call["node"]], size),
            "submit": submit,
            "request": lambda: apps[call["app"]].request(size, call["count"]),
            "finish": lambda: scheduler.finish_application(apps[call["app"]]),
            "reload": lambda: scheduler.reinitialize(config),
            "monitor": monitor,
        }[kind]

    def run(self, steps: Iterable[tuple[int, Any]]) -> None:
        granted, node_update, release = (
            self.granted,
            self.scheduler.node_update,
            self.scheduler.release,
        )
        for kind, argument in steps:
            if kind == HEARTBEAT:
                granted += node_update(argument)
            elif kind == RELEASE:
                release(granted[argument])
            else:
                argument()

    def measure(self) -> Json:
        self.run(self.setup)
        before, start = len(self.granted), time.perf_counter()
        self.run(self.timed)
        seconds = time.perf_counter() - start
        grants = [(c.application.name, self.hosts.nodes[c.node]) for c in self.granted]
        return {
            "seconds": seconds,
            "containers": len(self.granted) - before,
            "digest": digest(grants, self.preempted),
        }

    def measure_each_call(self) -> Json:
        """In a run of its own, since reading the clock would slow the one that is compared."""
        self.run(self.setup)
        seconds = array("d")
        for step in self.timed:
            start = time.perf_counter()
            self.run((step,))
            seconds.append(time.perf_counter() - start)
        return {"p99": statistics.quantiles(seconds, n=100)[-1], "longest": max(seconds)}


def main() -> None:
    scenario = json.loads(Path(sys.argv[1]).read_text())  # kept, or its pages would be reused free
    replay = Replay(scenario)
    # The collector would walk the parsed script again and again, which no real caller has.
    gc.freeze()
    gc.collect()  # or the script's size would go on putting off full collections
    prepared = resident_bytes()
    result = replay.measure_each_call() if "--each-call" in sys.argv else replay.measure()
    print(json.dumps(result | {"peak_bytes": peak_bytes() - prepared}))


def resident_bytes() -> int:
    """Also forgets the peak so far, which is that of reading the script."""
    Path("/proc/self/clear_refs").write_text("5")
    return peak_bytes()


def peak_bytes() -> int:
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024


if __name__ == "__main__":
    main()
