"""Seeded steps on a small, crowded cluster."""

from __future__ import annotations

from functools import cache
from random import Random

from capsched import Resource
from tests.generated.configurations import FAMILIES, VARIANTS, configuration, family
from tests.generated.places import with_places
from tests.generated.steps import (
    SCHEDULER,
    App,
    Comparison,
    Fork,
    NodeFilter,
    OpenRequest,
    Query,
    RequestOf,
    call,
)
from tests.placement import choices

MOVES = 8  # once the cluster is full; a move is one call or a few


def drawn_steps(seed, case):
    """The configuration, then each step once `case` has taken the last."""
    generator = Generator(Random(seed))
    rng = Random(f"queries {seed}")  # apart, so that the queries do not alter the calls
    fork, fork_at = Fork(seed % 2 == 1, rng.random() < 0.5), rng.randint(5, 22)
    yield generator.configuration
    player, places = case.original, choices.stream(f"calls {seed}")
    for count, each in enumerate(generator.calls(player), 1):
        if count == fork_at:
            yield fork
        yield from with_places(each, places, generator.nodes)
        yield from _queries(rng, player.scheduler)
    if count < fork_at:
        yield fork
        yield call("schedule")
    yield Comparison(with_queues=rng.random() < 0.25, with_expected_starts=rng.random() < 0.02)


def _queries(rng, scheduler):
    """None or one. Those that play on a fork are rare, as each costs as much as a whole case."""
    applications, draw = scheduler.applications, rng.random()
    if not applications:
        return
    app = App(rng.choice([each for each in applications if each.pending] or applications).name)
    if draw < 0.15:
        yield Query(app, "reason")
    elif draw < 0.3:
        yield Query(app, "headroom")
    elif draw < 0.33:
        yield Query(SCHEDULER, "queues", (rng.choice(scheduler.partitions),))
    elif draw < 0.42:
        yield Query(SCHEDULER, "plan_preemption", ())
    elif draw < 0.422:
        yield Query(SCHEDULER, "explain", (app,))
    elif draw < 0.428:
        yield Query(app, "expected_start")
    elif draw < 0.45:
        yield Query(SCHEDULER, "stranded", (scheduler.partitions[-1],))


@cache
def _size(gigabytes, vcores, gpus):
    return Resource({"gpu": gpus} if gpus else {}, memory=gigabytes * 1024, vcores=vcores)


class Generator:
    """Draws each call once the last has been played, so that it names what is there.

    Each case leaves out some kinds of move and favours some queues and users, because faults need
    several things of one kind to meet (swarm testing). It makes no query that computes anything.
    """

    def __init__(self, rng):
        self.rng = rng
        self.family = family(rng.randrange(FAMILIES))
        self.configuration = configuration(self.family, 0)
        self.gang_chance = rng.choice([0, 0.3, 0.6, 1])
        self.priority_chance = rng.choice([0, 0.5, 0.8])
        self.am_chance = rng.choice([0, 0, 0, 0.3, 0.8])
        self.place_chance = rng.choice([0, 0, 0.15, 0.4])
        self.estimate_chance = rng.choice([0, 0.5, 1, 1])
        self.heartbeat_chance = rng.choice([0, 0, 0, 0.3, 0.9])
        self.users = ["ann", "bob", "cy"][: rng.randint(1, 3)]
        self.one_queue = rng.random() < 0.3
        self.queues = [rng.choice(self.family.leaves)] if self.one_queue else self.family.leaves
        self.sizes = rng.choice([[1, 1, 2], [1, 2, 3], [2, 3, 3, 4], [1, 2, 3, 4, 6]])
        if rng.random() < 0.25:  # large gangs that wait for one another
            self.gang_chance, self.priority_chance, self.sizes = 1, 0.5, [2, 3, 4, 4]
            self.am_chance = self.place_chance = self.heartbeat_chance = 0
        self.nodes = []
        self.submitted = self.nodes_added = 0

    def calls(self, player):
        self.player, self.scheduler, rng = player, player.scheduler, self.rng
        preempts = "preemption" in self.configuration.settings
        usual = {self.submit: 4, self.release: 3, self.advance: 4 if preempts else 2}
        others = {
            self.request: 2,
            self.update: 1,
            self.end: 1.5,
            self.change_application: 3,
            self.change_container: 1.5,
            self.change_node: 3,
            self.reload: 1,
            self.recover: 1,
        }
        weights = usual | {move: weight for move, weight in others.items() if rng.random() < 0.6}
        moves = [self.submit] * rng.randint(1, 3 + self.one_queue)
        moves += [self.advance] * (preempts and rng.random() < 0.6)
        moves += rng.choices(list(weights), list(weights.values()), k=MOVES - len(moves))
        for _ in range(rng.choice([2, 2, 2, 3, 3, 3, 4, 5])):
            yield self.new_node()
        yield from self.crowd()
        for move in moves:
            played = player.played
            yield from move()
            if player.played > played and rng.random() < 0.65:
                yield from self.decide()
        if player.last.method != "schedule":
            yield call("schedule")

    # Parts of calls

    def chance(self, chance):
        return self.rng.random() < chance

    def size(self, gigabytes, gpus):
        memory = self.rng.choice(gigabytes)
        vcores = memory if self.chance(0.7) else self.rng.choice(gigabytes)
        return _size(memory, vcores, self.rng.choice(gpus) if self.family.has_gpus else 0)

    def node_size(self):
        return self.size([5, 6, 8, 8], [0, 2, 4, 4])

    def task_size(self):
        return self.size(self.sizes, [0, 0, 1])

    def estimate(self):
        """Containers end when a move releases them, so some end early and some outlive this."""
        seconds = self.rng.choice([1, 3, 10, 16, 40, 600, 5000])
        return {"estimate": seconds} if self.chance(self.estimate_chance) else {}

    def some_nodes(self):
        return self.rng.sample(self.nodes, self.rng.randint(1, max(1, len(self.nodes) - 1)))

    def some_application(self):
        applications = self.scheduler.applications
        return self.rng.choice(applications) if applications else None

    def some_container(self):
        containers = [each for app in self.scheduler.applications for each in app.containers]
        return self.rng.choice(containers) if containers else None

    def new_node(self):
        self.nodes_added += 1
        self.nodes.append(f"n{self.nodes_added}")
        options = {"rack": f"/r{self.nodes_added % 2}"}
        if self.family.has_partition and self.nodes_added % 2 == 0:
            options["partition"] = "x"
        return call("add_node", self.nodes[-1], self.node_size(), **options)

    def new_application(self, method):
        rng = self.rng
        self.submitted += 1
        options = {
            "name": f"app{self.submitted}",
            "user": rng.choice(self.users),
            "queue": rng.choice(self.queues),
        }
        if self.chance(self.priority_chance):
            options["priority"] = rng.randint(1, 3)
        if self.chance(self.gang_chance):
            options["min_member"] = rng.choice([1, 2, 2, 2, 2, 3, 3, 4])
        if self.chance(self.am_chance):
            options["am"] = self.size([1, 1, 2], [0])
            if self.family.has_partition and self.chance(0.2):
                options["am_partition"] = "x"
        elif self.chance(0.04):
            options["unmanaged_am"] = True
        if self.chance(0.06):
            options["lifetime"] = rng.choice([10, 40])
        return call(method, **options)

    def new_request(self, name, count):
        rng, options = self.rng, self.estimate()
        if self.chance(0.2):
            options["priority"] = rng.choice([0, 2])
        if self.family.has_partition and self.chance(0.35):
            options["partition"] = "x"
        if self.chance(0.05):
            options["may_preempt"] = False
        if self.chance(self.place_chance):
            kind = rng.choice(["nodes", "racks", "node_filter"])
            if kind == "node_filter":
                options[kind] = NodeFilter(tuple(self.some_nodes()))
            else:
                places = self.some_nodes() if kind == "nodes" else [f"/r{rng.randrange(2)}"]
                options[kind] = places if self.chance(0.5) else dict.fromkeys(places, 1)
                options["relax_locality"] = self.chance(0.6)
        return call("request", self.task_size(), count, on=App(name), **options)

    def first_requests(self, name):
        """A gang asks for its minimum, for more, or for members of two sizes."""
        app, rng = self.player.applications.get(name), self.rng
        if app is None:
            return
        count = app.min_member + rng.choice([0, 0, 1, 4]) if app.min_member else rng.randint(1, 8)
        if count > 1 and self.chance(0.25):
            first = rng.randrange(1, count)
            yield self.new_request(name, first)
            count -= first
        yield self.new_request(name, count)

    def ask_again(self, ended):
        """What a driver does about the containers that it lost."""
        for request in dict.fromkeys(container.request for container in ended):
            lost = [container for container in ended if container.request is request]
            app = lost[0].application
            if app.finished is not None or self.chance(0.15):
                continue
            if any(container.is_am for container in lost):
                yield call("retry_application", App(app.name))
                yield from self.first_requests(app.name)
            elif request is not None and (name := self.player.names.get(lost[0].id)):
                yield call("update", request.pending + len(lost), on=RequestOf(name))
            else:
                yield call("request", lost[0].resource, len(lost), on=App(app.name))

    # Moves

    def decide(self):
        if self.chance(self.heartbeat_chance):
            for node in self.rng.choices(self.nodes, k=self.rng.randint(1, 3)):
                yield call("node_update", node)
        else:
            yield call("schedule")

    def crowd(self):
        """One application takes all that it may, so that those after it wait, reserve or claim."""
        submission = self.new_application("submit_application")
        if self.chance(0.7):
            submission.options.pop("priority", None)
        yield submission
        name = submission.options["name"]
        if name in self.player.applications:
            size = self.size([1, 2, 3, 3, 4, 5], [0, 0, 1])
            count = len(self.nodes) * self.rng.choice([6, 8, 10]) * 1024 // size["memory"]
            yield call("request", size, count, on=App(name), **self.estimate())
            yield call("schedule")
            if not self.one_queue:
                crowded = submission.options["queue"]
                self.queues = [queue for queue in self.queues if queue != crowded] * 3 + [crowded]

    def submit(self):
        submission = self.new_application("submit_application")
        yield submission
        yield from self.first_requests(submission.options["name"])

    def request(self):
        if app := self.some_application():
            yield self.new_request(app.name, self.rng.randint(1, 4))

    def update(self):
        app = self.some_application()
        if app and app.requests:
            request = OpenRequest(App(app.name), self.rng.randrange(len(app.requests)))
            yield call("update", self.rng.choice([0, 0, 1, 2, 5]), on=request)

    def release(self):
        if container := self.some_container():
            done = self.chance(0.6)
            yield call("release", self.player.names[container.id], done=done)
            if not done:
                yield from self.ask_again([container])

    def advance(self):
        """To the next deadlines, so that warnings turn into evictions, or by a jump."""
        for _ in range(self.rng.randint(1, 2)):
            now, due = self.scheduler.now, self.scheduler.next_deadline
            if due is None or self.chance(0.4):
                due = now + self.rng.choice([1, 3, 16, 16, 700])
            yield call("advance", max(now, due))
            yield from self.ask_again(self.player.result or [])
            if self.scheduler.next_deadline is None:
                return

    def end(self):
        if app := self.some_application():
            method = self.rng.choice(["finish_application", "kill_application"])
            yield call(method, App(app.name))

    def change_application(self):
        app, rng = self.some_application(), self.rng
        if app is None:
            return
        named, change = App(app.name), rng.randrange(4)
        if change == 0:
            yield call("set_priority", named, rng.randint(0, 4))
        elif change == 1:
            yield call("move_application", named, rng.choice(self.family.leaves))
        elif change == 2:
            yield call("retry_application", named, keep_containers=self.chance(0.5))
            yield from self.first_requests(app.name)
        else:
            places = [rng.choice([*self.nodes, "/r0"])]
            yield call("blacklist", places, self.nodes if self.chance(0.2) else [], on=named)

    def change_container(self):
        if container := self.some_container():
            if self.chance(0.5):
                yield call("expect_release", self.player.names[container.id])
            else:
                yield call("protect", self.player.names[container.id], self.chance(0.8))

    def change_node(self):
        node, change = self.rng.choice(self.nodes), self.rng.randrange(5)
        if change == 0:
            yield call("resize_node", node, self.size([2, 4, 8], [0, 2]))
        elif change == 1:
            yield call("set_node_schedulable", node, not self.scheduler.node(node).schedulable)
        elif len(self.nodes) == 1 or (change == 2 and len(self.nodes) < 5):
            yield self.new_node()
        else:
            self.nodes.remove(node)
            yield call("remove_node", node)
            yield from self.ask_again(self.player.result)

    def reload(self):
        yield call("reinitialize", configuration(self.family, self.rng.randrange(VARIANTS)))

    def recover(self):
        submission = self.new_application("recover_application")
        yield submission
        name = submission.options["name"]
        yield from self.first_requests(name)
        app = self.player.applications.get(name)
        if app is None:
            return
        named = App(name)
        if app.am is not None:
            yield call("recover_container", named, self.rng.choice(self.nodes), app.am, is_am=True)
        for node in self.rng.choices(self.nodes, k=self.rng.randint(1, 2)):
            if app.requests and self.chance(0.8):
                size, request = app.requests[0].resource, OpenRequest(named, 0)
                yield call("recover_container", named, node, size, request=request)
            else:
                yield call("recover_container", named, node, self.task_size())
