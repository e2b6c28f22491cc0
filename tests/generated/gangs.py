"""No gang is below its minimum, unless the caller released or recovered single members.

Members are counted from calls and events alone, so this does not rely on the engine's count.
"""

from __future__ import annotations

from collections import Counter, defaultdict


class GangCount:
    def __init__(self):
        self.running, self.done = defaultdict(set), Counter()

    def is_whole(self, app):
        return len(self.running[app.name]) + self.done[app.name] >= app.min_member

    def check(self, call, player):
        """Returns how many gangs the call started, and how many it brought down."""
        events = [e for e in player.events if e.container and e.application.min_member]
        events = [event for event in events if not event.container.is_am]
        was_whole = {event.application: self.is_whole(event.application) for event in events}
        is_retried = call.method == "retry_application" and not player.refusal
        if is_retried and not call.options.get("keep_containers"):
            self.done[call.args[0].name] = 0
        grown, struck = set(), set()
        for event in events:
            app = event.application
            if event.kind == "allocated":
                self.running[app.name].add(event.container.id)
                grown.add(app)
            elif event.kind in ("released", "lost", "preempted"):
                self.running[app.name].remove(event.container.id)
                self.done[app.name] += call.method == "release" and call.options.get("done", True)
                if event.kind != "released":
                    struck.add(app)
        started = fallen = 0
        for app, whole in was_whole.items():
            count = len(self.running[app.name])
            has = f"{app.name} has {count} members and {self.done[app.name]} done"
            if app in grown and call.method != "recover_container":
                assert self.is_whole(app), f"a gang starts below its minimum\n{has}"
                started += not whole
            if app in struck and whole and not self.is_whole(app):
                assert count == 0, f"a gang that fell keeps members\n{has}"
                fallen += 1
        return started, fallen
