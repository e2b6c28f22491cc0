"""The judge of what `check` says a queue can count on: a cluster on which all others are busy.

Every container is one slot. Only the public scheduler is used.
"""

import random
from collections import Counter, deque

from capsched import CapacityScheduler, Resource, load_config
from capsched.diagnosis.snapshot import NodeState
from capsched.diagnosis.surprises import Review

SLOTS = 100
SLOT = Resource(memory="1Gi", vcores=1)
CLUSTER = Resource(memory=f"{SLOTS}Gi", vcores=SLOTS)


def told(settings):
    review = Review(load_config(settings), (NodeState("n", CLUSTER),), SLOT)
    return review.starvation("")


def slots(amounts):
    return amounts["memory"] / 1024


def generated(seed):
    """Two levels of queues, with maximums, priorities, guarantees and each kind of preemption."""
    dice = random.Random(seed)
    policy = dice.choice([None, "reclaim", "proportional"])
    by_amount = policy != "proportional" and dice.random() < 0.4

    def children(depth, whole):
        cuts = sorted(dice.choices(range(0, 101, 10), k=dice.randint(1, 2)))
        parts = [high - low for low, high in zip([0, *cuts], [*cuts, 100], strict=True)]
        return {f"q{n}": queue(depth, part, whole) for n, part in enumerate(parts)}

    def amount(count):
        return {"memory": f"{int(count)}Gi", "vcores": int(count)}

    def queue(depth, percent, whole):
        own, most = whole * percent / 100, dice.randrange(max(percent, 10), 101, 10)
        fields = {"capacity": percent, "priority": dice.choice([0, 0, 1])}
        if dice.random() < 0.5:
            fields["maximum-capacity"] = amount(max(whole * most / 100, 1)) if by_amount else most
        if by_amount:
            fields["capacity"] = amount(own)
            if not depth and dice.random() < 0.3:
                fields["guarantee"] = amount(own / 2)
        if depth == 0 and percent and dice.random() < 0.4:
            return fields | {"queues": children(1, own)}
        if policy and dice.random() < 0.2:
            fields["disable_preemption"] = True
        return fields | {"user-limit-factor": -1, "maximum-applications": 9}

    settings = {"queues": children(0, SLOTS * (dice.choice([1, 1.4]) if by_amount else 1))}
    if by_amount:
        settings["capacity-mode"] = "deserved"
    if dice.random() < 0.4:
        settings["ordering-policy"] = "priority-utilization"
    monitor = {"policy": policy, "max-wait-before-kill": "1s"}
    if policy == "proportional":
        monitor["total-preemption-per-round"] = 1
    return settings | ({"preemption": monitor} if policy else {})


def idle(settings):
    scheduler = CapacityScheduler(settings)
    scheduler.add_node("n", CLUSTER)
    return scheduler


def want(scheduler, queue, count=10**6, user="u"):
    scheduler.submit_application(user=user, queue=queue).request(SLOT, count)
    return scheduler.schedule()


def used(scheduler, queue):
    return scheduler.queue(queue).used.memory / 1024


def as_tasks_end(settings, comers):
    """What each (queue, user) holds once the tasks of those who came first have ended twice."""
    scheduler, running = idle(settings), deque()
    owners = {}
    for queue, user in comers:
        app = scheduler.submit_application(user=user, queue=queue)
        owners[queue, user] = app
        app.request(SLOT, 10**6)
        running += scheduler.schedule()
    for _ in range(3 * SLOTS):
        scheduler.release(running.popleft())
        running += scheduler.schedule()
    return Counter({owner: app.running for owner, app in owners.items()})


def if_none_ends(settings, queue, first, until=600):
    """What `queue` holds in the end, having come after `first`: (queue, count) in order."""
    scheduler = idle(settings)
    for other, count in first:
        want(scheduler, other, count)
    want(scheduler, queue)
    while scheduler.next_deadline is not None and scheduler.next_deadline < until:
        scheduler.advance(scheduler.next_deadline)
        scheduler.schedule()
    return used(scheduler, queue)


def comparisons(seed):
    """For each leaf: its share as told and as found, then its floor as told and the least found."""
    settings, dice = generated(seed), random.Random(seed)
    assurances = told(settings).assurances
    settled = as_tasks_end(settings, [(path, "u") for path in assurances])
    capacities = {each.path: each.capacity.memory // 1024 for each in idle(settings).queues()}
    for path, assurance in assurances.items():
        others = [other for other in assurances if other != path]
        dice.shuffle(others)
        greedy = [(other, 10**6) for other in others]
        own = [(other, int(capacities[other] * 1.1)) for other in others if capacities[other]]
        least = min(if_none_ends(settings, path, o) for o in (greedy, greedy[::-1], own + greedy))
        share, floor = slots(assurance.as_tasks_end), slots(assurance.if_none_ends)
        yield path, share, settled[path, "u"], floor, least
