"""Plays an oracle scenario on capsched, and answers in the oracle's own format."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from attrs import evolve

from capsched import (
    Application,
    CapacityScheduler,
    Container,
    InputError,
    Request,
    Resource,
    SubmissionRejected,
)
from capsched.config import from_properties
from capsched.model.application import NOT_RUNNABLE
from tests.oracle.hosts import Hosts

Json = dict[str, Any]


class Skipped(Exception):
    """The call has nothing to act on."""


@dataclass
class Job:
    app: Application
    granted: int = 0
    requests: dict[int, Request] = field(default_factory=dict)


def play(scenario: Json, reached: Counter | None = None) -> Json:
    """`reached` counts the gates at which applications were seen to wait, and the events."""
    try:
        player = Player(scenario, reached)
    except InputError as refusal:
        return {"refused": str(refusal)}
    return {"results": [player.perform(call) for call in scenario["calls"]]}


def amount(resource: Resource | None) -> Json:
    return {name: value for name, value in (resource or {}).items() if value}


class Player:
    """It uses the public API, except to run the timers' work at the moment the script says."""

    def __init__(self, scenario: Json, reached: Counter | None = None) -> None:
        self.partitions = scenario.get("partitions", {})
        self.scheduler = CapacityScheduler(self.configuration(scenario["properties"]))
        self.engine = self.scheduler._engine
        self.reached = Counter() if reached is None else reached
        self.hosts = Hosts(scenario["calls"])
        self.nodes = self.hosts.nodes
        self.jobs: dict[str, Job] = {}
        self.names: dict[Application | Container, str] = {}
        self.submitted: set[str] = set()
        self.events = []
        self.scheduler.subscribe(self.events.append)

    def configuration(self, properties: Json):
        return evolve(from_properties(properties), partitions=self.partitions)

    def perform(self, call: Json) -> Json:
        try:
            result = getattr(self, call["call"])(call) or {}
        except Skipped:
            result = {"skipped": True}
        except SubmissionRejected as refusal:
            result = {"refused": str(refusal)}
            self.reached[f"refused: {refusal.reason.code}"] += 1
        except InputError as refusal:
            result = {"refused": str(refusal)}
            self.reached["refused: a reload"] += 1
        for event in self.events:
            self.report(event, result, recovering=call["call"] == "recover")
        self.events.clear()
        for kind in ("unreserved", "ended", "warned"):
            result.get(kind, []).sort()
        return result

    def report(self, event, result: Json, recovering: bool) -> None:
        self.reached[f"event: {event.kind}"] += 1
        app, container = self.names.get(event.application), event.container
        if event.kind == "allocated":
            job = self.jobs[app]
            job.granted += 1
            self.names[container] = f"{app}/{job.granted}"
            number = next((n for n, r in job.requests.items() if r is container.request), "am")
            if not recovering:
                grant = [self.names[container], self.nodes[event.node], number]
                result.setdefault("allocated", []).append(grant)
                self.note_placement(container)
        elif event.kind in ("reserved", "unreserved"):
            result.setdefault(event.kind, []).append([app, self.nodes[event.node]])
        elif event.kind in ("released", "lost", "preempted"):
            result.setdefault("ended", []).append(self.names.pop(container))
        elif event.kind == "warned":
            result.setdefault("warned", []).append(self.names[container])
            within = "over its share of" in event.eviction.why
            self.reached["warned within a queue" if within else "warned between queues"] += 1

    def note_placement(self, container: Container) -> None:
        node = self.engine.cluster.nodes[container.node]
        if container.request is not None and container.request.partition != node.partition.name:
            self.reached["placed in a borrowed partition"] += 1
        elif node.partition.name:
            self.reached["placed in a partition"] += 1
        if container._allocation.ask.places is not None:
            self.reached["placed with locality"] += 1

    # Nodes

    def host(self, call: Json) -> str:
        if self.hosts[call["node"]] not in self.engine.cluster.nodes:
            raise Skipped
        return self.hosts[call["node"]]

    def add_node(self, call: Json) -> None:
        if self.hosts[call["node"]] in self.engine.cluster.nodes:
            raise Skipped
        where = {key: call[key] for key in ("rack", "partition") if key in call}
        self.scheduler.add_node(self.hosts[call["node"]], Resource(call["resources"]), **where)

    def resize_node(self, call: Json) -> None:
        self.scheduler.resize_node(self.host(call), Resource(call["resources"]))

    def remove_node(self, call: Json) -> None:
        self.scheduler.remove_node(self.host(call))

    def heartbeat(self, call: Json) -> None:
        self.scheduler.node_update(self.host(call))

    # Applications

    def arrive(self, call: Json, admit) -> Application:
        if call["app"] in self.submitted:
            raise Skipped
        self.submitted.add(call["app"])
        fields = ("user", "groups", "queue", "priority", "am_partition", "lifetime")
        app = admit(
            **{key: call[key] for key in fields if key in call},
            name=call.get("name", "N/A"),
            am=Resource(call["am"]) if "am" in call else None,
            unmanaged_am="am" not in call,
        )
        self.jobs[call["app"]] = Job(app)
        self.names[app] = call["app"]
        return app

    def submit(self, call: Json) -> Json:
        app = self.arrive(call, self.scheduler.submit_application)
        return {"queue": app.queue, "priority": app.priority, "lifetime": app.lifetime or -1}

    def recover(self, call: Json) -> Json:
        app = self.arrive(call, self.scheduler.recover_application)
        for container in call["containers"]:
            if self.hosts[container["node"]] in self.engine.cluster.nodes:
                is_am = container.get("am", False) and app._app.awaits_am
                size = Resource(container["resources"])
                self.scheduler.recover_container(app, self.host(container), size, is_am=is_am)
        return {"queue": app.queue, "priority": app.priority}

    def job(self, call: Json, with_am: bool = False) -> Job:
        job = self.jobs.get(call["app"])
        if job is None or job.app.finished is not None or (with_am and job.app._app.awaits_am):
            raise Skipped
        return job

    def request(self, call: Json) -> None:
        job = self.job(call, with_am=True)
        job.requests[call["request"]] = job.app.request(
            Resource(call["resources"]),
            call["count"],
            priority=call.get("priority", 1),
            partition=call.get("partition"),
            nodes={self.hosts[name]: count for name, count in call.get("nodes", {}).items()},
            racks=call.get("racks", {}),
            relax_locality=call.get("relax_locality", True),
        )

    def change_request(self, call: Json) -> None:
        request = self.job(call).requests.get(call["request"])
        if request is None or request.pending == 0:
            raise Skipped
        request.update(call["count"])

    def blacklist(self, call: Json) -> None:
        add, remove = ([self.hosts[p] for p in call.get(k, [])] for k in ("add", "remove"))
        self.job(call, with_am=True).app.blacklist(add, remove)

    def release(self, call: Json) -> None:
        tasks = [container for container in self.job(call).app.containers if not container.is_am]
        if not tasks:
            raise Skipped
        self.scheduler.release(tasks[call["nth"] % len(tasks)])

    def finish(self, call: Json) -> None:
        self.scheduler.finish_application(self.job(call).app)

    def retry(self, call: Json) -> None:
        keep = call.get("keep_containers", False)
        self.scheduler.retry_application(self.job(call).app, keep_containers=keep)

    def move(self, call: Json) -> None:
        self.scheduler.move_application(self.job(call).app, call["queue"])

    def set_priority(self, call: Json) -> None:
        self.scheduler.set_priority(self.job(call).app, call["priority"])

    # The operator and the monitors

    def reload(self, call: Json) -> None:
        self.scheduler.reinitialize(self.configuration(call["properties"]))

    def monitor(self, call: Json) -> None:
        self.engine.tree.refresh()
        self.engine.cluster.now = call["now"] / 1000
        self.engine.monitor.run()
        self.scheduler._subscribers.deliver()

    def manage_queues(self, call: Json) -> None:
        self.engine.tree.refresh()
        self.engine.dynamic.manage_all()

    def expire_queues(self, call: Json) -> None:
        self.engine.tree.refresh()
        by_path = self.engine.tree.by_path
        for path in sorted(by_path, key=lambda path: [*path.split("."), "\uffff"]):
            self.engine.dynamic.remove_if_idle(by_path[path])
        self.scheduler._subscribers.deliver()

    def checkpoint(self, call: Json) -> Json:
        self.scheduler.validate()
        live = {name: job.app for name, job in self.jobs.items() if job.app.finished is None}
        runnable = {name for name, app in live.items() if app._app.stage != NOT_RUNNABLE}
        users = {(live[name].queue, live[name].user) for name in runnable}
        queues: Json = {}
        for label in ["", *self.partitions]:
            for status in self.scheduler.queues(label):
                _add_figures(queues.setdefault(status.path, {}), status, users)
        self.reached.update(f"waited: {app.reason.code}" for app in live.values() if app.reason)
        applications = {
            name: {"queue": app.queue, "activated": app.activated, "runnable": name in runnable}
            | ({"headroom": amount(app.headroom)} if name in runnable else {})
            for name, app in live.items()
        }
        return {"queues": queues, "applications": applications}


def _add_figures(figures: Json, status, users: set[tuple[str, str]]) -> None:
    names = ["capacity", "maximum", "used", "pending", "reserved"]
    names += ["am_used", "am_limit"] if status.is_leaf else []
    figures["state"] = status.state.upper()
    figures.setdefault("partitions", {})[status.partition] = {
        name: amount(getattr(status, name)) for name in names
    }
    if status.is_leaf:
        figures["max_applications"] = status.max_applications
        figures["max_applications_per_user"] = status.max_applications_per_user
        by_user = figures.setdefault("users", {})
        for user in status.users.values():
            if (status.path, user.name) in users:
                by_user.setdefault(user.name, {})[status.partition] = {
                    name: amount(getattr(user, name)) for name in ("used", "limit", "am_limit")
                }
