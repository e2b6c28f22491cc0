"""Gives steps to one scheduler, and says what came of them in terms that can be compared."""

from __future__ import annotations

from collections import Counter

from capsched import CapschedError, Container
from tests.generated.steps import Call, Granted


class Player:
    def __init__(self, scheduler):
        self.scheduler = scheduler
        self.applications, self.containers = {}, {}
        self.names = {}  # of containers, by id
        self.grants = Counter()  # by application
        self.played, self.last = 0, None
        self.result, self.events, self.refusal = None, [], None
        scheduler.subscribe(self._heard)

    def twin(self, fork):
        """Both forget what has ended, since a fork has no handles for it."""
        twin, names = Player(fork), self.names
        twin.grants = self.grants.copy()
        for player in (self, twin):
            applications = player.scheduler.applications
            running = [each for app in applications for each in app.containers]
            player.applications = {app.name: app for app in applications}
            player.containers = {names[each.id]: each for each in running}
            player.names = {each.id: names[each.id] for each in running}
        return twin

    def _heard(self, event):
        self.events.append(event)
        if event.kind == "submitted":
            self.applications[event.application.name] = event.application
        elif event.kind == "allocated":
            app = event.application.name
            name = self.names[event.container.id] = Granted(app, self.grants[app])
            self.containers[name] = event.container
            self.grants[app] += 1

    def _found(self, value):
        return value if isinstance(value, str) or not hasattr(value, "find") else value.find(self)

    def knows_all_in(self, step):
        options = step.options.values() if isinstance(step, Call) else ()
        try:
            for value in [step.target, *(step.args or ()), *options]:
                self._found(value)
        except LookupError:
            return False
        return True

    def play(self, call):
        self.played, self.last = self.played + 1, call
        self.result, self.events, self.refusal = None, [], None
        method = getattr(call.target.find(self), call.method)
        options = {key: self._found(value) for key, value in call.options.items()}
        try:
            self.result = method(*map(self._found, call.args), **options)
        except CapschedError as error:
            self.refusal = f"{type(error).__name__}: {error}"

    def ask(self, query):
        found = getattr(query.target.find(self), query.name)
        return found if query.args is None else found(*map(self._found, query.args))

    def outcome(self):
        result = [self.result] if isinstance(self.result, Container) else self.result
        return {
            "refusal": self.refusal,
            "containers": [_container(each) for each in result] if isinstance(result, list) else [],
            "events": [described(event) for event in self.events],
            "next deadline": self.scheduler.next_deadline,
        }

    def state(self, comparison):
        scheduler = self.scheduler
        partitions = scheduler.partitions if comparison.with_queues else []
        foretold = scheduler.applications if comparison.with_expected_starts else []
        return {
            "queues": [scheduler.queues(name) for name in partitions],
            "nodes": [
                (node.name, node.free, node.reserved_for, [each.id for each in node.containers])
                for node in scheduler.nodes()
            ],
            "labels": [dict(node.labels) for node in scheduler.nodes()],
            "stranded": [scheduler.stranded(name) for name in partitions],
            "applications": [
                (app.name, app.queue, app.started, app.preempted, app.headroom, app.reason)
                for app in scheduler.applications
            ],
            "expected starts": [(app.name, app.expected_start) for app in foretold],
            "planned evictions": [_eviction(each) for each in scheduler.plan_preemption()],
        }


def _container(container):
    return container and (container.id, container.application.name, container.node)


def _eviction(eviction):
    return eviction and (eviction.container.id, eviction.claimant, eviction.why, eviction.deadline)


def described(event):
    name, number = event.application and event.application.name, getattr(event.container, "id", "")
    return event.time, event.kind, event.queue, name, event.node, number, _eviction(event.eviction)
