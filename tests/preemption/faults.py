"""Schedulers that each break a promise on preemption, to show that its judge notices."""

from functools import partial

from tests.wrappers import Wrapper


class NeverClaims(Wrapper):
    def application_request(self, app):
        return partial(app.request, may_preempt=False)


class TakesOneMore(Wrapper):
    """With its victims goes the oldest other container that is neither an AM nor in a gang."""

    def advance(self, now):
        victims = self.real.advance(now)
        loose = [app for app in self.real.applications if not app.min_member]
        others = [each for app in loose for each in app.containers if not each.is_am]
        if victims and others:
            self.real.release(others[0])
            victims.append(others[0])
        return victims


class TakesOneFewer(Wrapper):
    """The owner of the last victim is never told, and leaves it running."""

    def advance(self, now):
        victims = self.real.advance(now)
        return victims[:-1] or victims


class TakesTheAmToo(Wrapper):
    def advance(self, now):
        victims = self.real.advance(now)
        for app in dict.fromkeys(victim.application for victim in victims):
            if app.am and app.containers:
                victims += app.containers
                self.real.retry_application(app)
        return victims


class FastClock(Wrapper):
    """Containers seem older than they are."""

    SPEED = 8

    @property
    def now(self):
        return self.real.now / self.SPEED

    @property
    def next_deadline(self):
        return self.real.next_deadline and self.real.next_deadline / self.SPEED

    def advance(self, now):
        return self.real.advance(now * self.SPEED)


class ShieldsTheFirstQueue(Wrapper):
    """However low its priority."""

    def schedule(self):
        started = self.real.schedule()
        for container in started:
            if container.application.queue == self.real.applications[0].queue:
                self.real.protect(container)
        return started


class InvertsPriorities(Wrapper):
    def submit_application(self, *, priority, **submission):
        return super().submit_application(priority=10 - priority, **submission)


class HoldsNothing(Wrapper):
    """After an eviction, the victims are served before the newest application."""

    has_evicted = False

    def advance(self, now):
        victims = self.real.advance(now)
        self.has_evicted = bool(victims)
        return victims

    def schedule(self):
        return self.schedule_without(self.applications[-1].requests if self.has_evicted else [])


class EvictsForWhateverWaits(Wrapper):
    """Each round takes all of one application's tasks, whether or not that helps."""

    @property
    def next_deadline(self):
        return self.now + 15 if any(app.pending for app in self.applications) else None

    def advance(self, now):
        is_due = now == self.next_deadline
        victims = self.real.advance(now)
        running = [app for app in self.applications if app.running and not app.am]
        if is_due and running and not victims:
            victims = running[0].containers
            for container in victims:
                self.real.release(container, done=False)
        return victims
