"""Schedulers that each break a rule on where tasks go, to show that its judge notices."""

from types import SimpleNamespace

from attrs import evolve

from tests.wrappers import Wrapper


class IgnoresSelectors(Wrapper):
    def application_request(self, app):
        return lambda *sizes, **asked: app.request(*sizes, **asked | {"selector": None})


class KeepsOldLabels(Wrapper):
    def set_node_labels(self, name, labels):
        pass


class OnlyPrefers(Wrapper):
    def submit_application(self, *, together=None, prefer_together=None, **submission):
        return super().submit_application(prefer_together=together or prefer_together, **submission)


class Insists(Wrapper):
    def submit_application(self, *, together=None, prefer_together=None, **submission):
        return super().submit_application(together=together or prefer_together, **submission)


class ClaimsNothingForASelector(Wrapper):
    def application_request(self, app):
        return lambda size, selector: app.request(size, selector=selector, may_preempt=not selector)


class HasNoPreference(Wrapper):
    def submit_application(self, *, prefer_together=None, **submission):
        return super().submit_application(**submission)


class TakesTheLargestRack(Wrapper):
    def application_request(self, app):
        racks = [node.rack for node in self.real.nodes()]
        largest = max(racks, key=racks.count)
        nodes = {node.name for node in self.real.nodes() if node.rack == largest}
        return lambda *sizes, **asked: app.request(*sizes, node_filter=nodes.__contains__, **asked)


class TakesTheFirstFit(Wrapper):
    def application_request(self, app):
        nodes = [node.name for node in self.real.nodes()]
        return lambda *sizes, **asked: app.request(*sizes, nodes=nodes, **asked)


class KeepsRoomForAllWhoWait(Wrapper):
    def reservations(self):
        return [SimpleNamespace(application=app) for app in self.applications if app.pending]


class SaysOnlyNoRoom(Wrapper):
    def application_reason(self, app):
        return app.reason and evolve(app.reason, message="no node has room")
