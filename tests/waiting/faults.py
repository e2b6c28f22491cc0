"""Schedulers that each break a promise on waiting, to show that its judge notices."""

from types import SimpleNamespace

from capsched import Resource
from tests.wrappers import Wrapper


class Overbooks(Wrapper):
    def add_node(self, name, resource, **place):
        self.real.add_node(name, 2 * resource, **place)


class Spins(Wrapper):
    """Tries again for as long as something waits."""

    def schedule(self):
        started = self.real.schedule()
        while any(app.pending for app in self.applications):
            started += self.real.schedule()
        return started


class LosesALastTask(Wrapper):
    def application_request(self, app):
        return lambda count, **asked: app.request(count=max(count - 1, 1), **asked)


class StartsOnlyWhenAskedAgain(Wrapper):
    """The first call after the clock has moved does nothing."""

    asked_at = None

    def schedule(self):
        is_first, self.asked_at = self.asked_at != self.now, self.now
        return [] if is_first else self.real.schedule()


class BlamesTheMaximum(Wrapper):
    def application_reason(self, app):
        return app.reason and SimpleNamespace(code="queue-maximum", message=app.reason.message)


class HidesACore(Wrapper):
    """So work is told that there is no room where there is."""

    def add_node(self, name, resource, **place):
        self.real.add_node(name, Resource({**resource, "vcores": resource.vcores - 1}), **place)


class KeepsNoRoomForGangs(Wrapper):
    def is_passed_over(self, request):
        return request.application.min_member > 1

    def schedule(self):
        requests = [request for app in self.applications for request in app.requests]
        return self.schedule_without(filter(self.is_passed_over, requests))


class KeepsNoRoomForLargeContainers(KeepsNoRoomForGangs):
    def is_passed_over(self, request):
        return not request.application.min_member and request.resource.vcores > 2


class KeepsTwiceTheNeed(Wrapper):
    def reservations(self):
        return [
            SimpleNamespace(
                application=each.application,
                resource=2 * each.resource,
                nodes=each.nodes,
                expected_start=each.expected_start,
            )
            for each in self.real.reservations()
        ]


class KeepsRoomForNobody(Wrapper):
    """Nodes are reserved, and no request is named."""

    def reservations(self):
        return []


class IgnoresEstimates(Wrapper):
    """Everything is expected to run for a day, so nothing ends in time."""

    def application_request(self, app):
        return lambda **asked: app.request(**asked | {"estimate": 86400})


class ForetellsASecondLate(Wrapper):
    def application_expected_start(self, app):
        expected = app.expected_start
        return None if expected is None else expected + 1


class ForetellsNothing(Wrapper):
    def application_expected_start(self, app):
        return None
