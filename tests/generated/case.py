"""Takes a case's steps on a scheduler and its fork, and checks the promises after each."""

from __future__ import annotations

import copy
from collections import Counter

from capsched import CapacityScheduler
from tests.generated.configurations import ORDERING_POLICIES
from tests.generated.gangs import GangCount
from tests.generated.places import PlaceCheck
from tests.generated.player import Player, described
from tests.generated.steps import Call, Comparison, Fork, Query

# In each partition. An item is an application, a waiting request, a start or a reservation.
PASSES_PER_ITEM = 4
PREAMBLE = """\
from capsched import CapacityScheduler, Resource

policies = {{"fewest-pending": lambda app: (app.pending, -app.priority)}}
scheduler = CapacityScheduler({}, ordering_policies=policies)
apps, granted = {{}}, {{}}

@scheduler.subscribe
def note(event):
    if event.kind == "submitted":
        apps[event.application.name] = event.application
    elif event.kind == "allocated":
        granted.setdefault(event.application.name, []).append(event.container)
"""


def passes(scheduler):
    """How many walks from the root it has made."""
    return scheduler._engine.allocator.passes


def doubt(scheduler):
    """So that the next schedule() walks the queues, and does not know that nothing has changed."""
    scheduler._engine.cluster.version += 1


def take_fork(scheduler, by_deepcopy):
    return copy.deepcopy(scheduler) if by_deepcopy else scheduler.fork()


def assert_same(original, fork):
    for key, value in original.items():
        assert value == fork[key], f"the fork differs in its {key}\n{value}\n{fork[key]}"


class Case:
    """`seen` counts what happened, and `show` is given each line of an equivalent program."""

    def __init__(self, show=None):
        self.seen, self.show = Counter(), show
        self.original = self.fork = self.fork_to_take = None
        self.asked = None  # the one of the two that gets every query and check
        self.gangs, self.places = GangCount(), PlaceCheck()
        self.most_passes_per_item = 0.0

    def run(self, steps, is_cut_down=False):
        """Steps that were cut down may name what no longer exists. Those are passed over."""
        steps = iter(steps)
        self.start(next(steps))
        for step in steps:
            if isinstance(step, Fork):
                self.fork_to_take = step
            elif isinstance(step, Comparison):
                self.compare(step)
            elif is_cut_down and not self.original.knows_all_in(step):
                continue
            elif isinstance(step, Query):
                self.ask(step)
            else:
                self.take(step)

    def start(self, configuration):
        if self.show:
            self.show(PREAMBLE.format(configuration))
        scheduler = CapacityScheduler(configuration.config, ordering_policies=ORDERING_POLICIES)
        self.original = self.asked = Player(scheduler)

    def take(self, call: Call):
        self.play(call)
        if self.fork_to_take and not self.fork:
            self.split(self.fork_to_take)
        self.check()
        if call.method == "schedule":
            for player in filter(None, (self.original, self.fork)):
                doubt(player.scheduler)
            self.play(call)
            started = self.original.result
            assert not started, f"a second schedule() starts something\n{started}"
            if self.original.events:  # validate() is half of a case's time
                self.asked.scheduler.validate()

    def split(self, fork):
        if self.show:
            how = "copy.deepcopy(scheduler)" if fork.by_deepcopy else "scheduler.fork()"
            self.show(f"fork = {how}  # it is given every later call too")
        self.fork = self.original.twin(take_fork(self.original.scheduler, fork.by_deepcopy))
        if fork.gets_the_queries:
            self.asked = self.fork

    def play(self, call):
        if self.show:
            self.show(str(call))
        self.play_on(self.original, call)
        if self.show:
            self.show_outcome()
        if self.fork:
            self.play_on(self.fork, call)
            assert_same(self.original.outcome(), self.fork.outcome())
        started, fallen = self.gangs.check(call, self.original)
        seen = self.seen
        seen.update(self.places.check(call, self.original))
        seen["gang started"] += started
        seen["gang fell"] += fallen
        seen["refused" if self.original.refusal else call.method] += 1
        for event in self.original.events:
            seen[event.kind] += 1

    def show_outcome(self):
        if self.original.refusal:
            self.show(f"#   raises {self.original.refusal}")
        for event in self.original.events:
            self.show("#   " + " ".join(str(part) for part in described(event)[1:] if part))

    def play_on(self, player, call):
        if call.method != "schedule":
            player.play(call)
            return
        scheduler = player.scheduler
        items = 1 + sum([1 + len(app.requests) for app in scheduler.applications])
        before = passes(scheduler)
        player.play(call)
        made = passes(scheduler) - before
        items += sum([event.kind in ("allocated", "reserved") for event in player.events])
        items *= len(scheduler.partitions)
        self.most_passes_per_item = max(self.most_passes_per_item, made / items)
        most = PASSES_PER_ITEM * items
        assert made or not player.result, "schedule() starts something without counting a pass"
        assert made <= most, f"schedule() makes too many passes\n{made}, and at most {most} may do"

    def check(self):
        scheduler = self.asked.scheduler
        scheduler.validate()
        for app in scheduler.applications:
            code = app.reason_code
            waits = bool(app.requests) or not app.activated or bool(app.demand)
            assert code or not waits, f"an application waits without a reason\n{app}"
            assert waits or not code, f"an application has a reason but wants nothing\n{app}"
            if code:
                self.seen[code] += 1

    def ask(self, query):
        if self.show:
            self.show(f"# on the fork: {query}" if self.asked is self.fork else str(query))
        answer = self.asked.ask(query)
        self.seen[query.name] += answer is not None
        if query.name == "reason":
            code = query.target.find(self.asked).reason_code
            assert (answer and answer.code) == code, f"two reasons differ\n{answer}\n{code}"
        elif query.name in ("headroom", "stranded"):
            assert min(answer.values(), default=0) >= 0, f"{query.name} is negative\n{answer}"
        elif query.name == "expected_start" and answer is not None:
            assert answer >= self.asked.scheduler.now, f"a start is expected in the past\n{answer}"

    def compare(self, comparison):
        if self.fork:
            unasked = self.original if self.asked is self.fork else self.fork
            unasked.scheduler.validate()
            assert_same(self.original.state(comparison), self.fork.state(comparison))
