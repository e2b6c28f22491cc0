"""A simulated day, and what a ResourceManager would have listed of it."""

import json
import math
from collections import Counter, defaultdict
from random import Random

from capsched import Resource, load_config
from capsched.simulation import Node, Simulation, Submission, TaskGroup, Workload

DAY = 86_400
EPOCH = 1_736_121_600  # 2025-01-06
GPU = "yarn.io/gpu"
HADOOP_NAMES = {"memory": "memory-mb"}


def size(gigabytes, vcores=1, gpus=0):
    return Resource({GPU: gpus}, memory=1024 * gigabytes, vcores=vcores)


def queues(calculator="default", *, preemption=True, factor=2):
    shares = {"etl": 45, "adhoc": 30, "ml": 25}
    leaf = {"user-limit-factor": factor, "minimum-user-limit-percent": 25}
    return load_config(
        {
            "resource-calculator": calculator,
            "maximum-allocation": {"memory": "32Gi", "vcores": 8},
            "queues": {name: {"capacity": share, **leaf} for name, share in shares.items()},
            **({"preemption": {"policy": "proportional"}} if preemption else {}),
        }
    )


def day(seed, nodes=20, seconds=DAY, gpus=False):
    """Jobs of one or two stages, sessions that hold a few containers, and AMs alone."""
    dice, timeline, now = Random(seed), [], 0.0
    while (now := now + dice.expovariate(nodes * 34 / DAY)) < seconds:
        if dice.random() > 0.65 - 0.35 * math.cos(2 * math.pi * now / seconds):
            continue
        user, kind, linger = dice.randrange(12), dice.random(), None
        each = size(dice.choice([2, 3, 4, 6, 8]), dice.choice([1, 1, 2]))
        if kind < 0.1:
            tasks, linger = (), dice.randint(60, 3600)
        elif kind < 0.3:
            each = size(16, 4, 1) if gpus and kind < 0.15 else each
            tasks = (TaskGroup(each, dice.randint(1, 8), dice.randint(600, 7200)),)
        else:
            count = min(1 + int(dice.lognormvariate(3.4, 1.1)), 600)
            typical = dice.choice([60, 300, 900, 1500])
            tasks = tuple(
                TaskGroup(
                    each, n, tuple(round(typical * dice.uniform(0.5, 1.5)) for _ in range(n)), i
                )
                for i, n in enumerate([count, 1 + count // 5][: dice.choice([1, 2])])
            )
        timeline.append(
            Submission(
                f"application_1_{len(timeline):04}",
                tasks,
                round(now, 3),
                f"u{user}",
                queue=["etl", "adhoc", "etl", "ml"][user % 4],
                am=size(dice.choice([1, 2, 2, 4])),
                linger=linger,
            )
        )
    node = size(64, 32, 2 if gpus else 0)
    return Workload(tuple(Node(f"n{i}", node) for i in range(nodes)), timeline)


class Watched:
    """A simulation whose containers are added up from the scheduler's events."""

    def __init__(self, config, workload, until=None, heartbeat=None):
        self.simulation = Simulation(config, workload, heartbeat=heartbeat)
        self.containers = defaultdict(list)  # by application: container, end, whether evicted
        self.simulation.scheduler.subscribe(self._note)
        self.simulation.run(until)
        for application in self.simulation.scheduler.applications:
            for container in application.containers:
                self.containers[application.name].append((container, self.simulation.now, False))

    def _note(self, event):
        if event.container is not None and event.kind in ("released", "lost", "preempted"):
            ended = event.container, event.time, event.kind == "preempted"
            self.containers[event.container.application.name].append(ended)

    def seconds(self, name=None, *, evicted=(False, True), ams=True):
        total = Counter()
        for each in [self.containers[name]] if name else self.containers.values():
            for container, end, was_evicted in each:
                if was_evicted in evicted and (ams or not container.is_am):
                    total.update(
                        {k: v * (end - container.started) for k, v in container.resource.items()}
                    )
        return total

    def reply(self):
        """As Hadoop 3 writes it: the key `entry`, told apart here by snowmen, is repeated."""
        apps = [self._app(record) for record in self.simulation.records()]
        return json.dumps({"apps": {"app": apps}}, ensure_ascii=False).replace("\u2603", "")

    def _app(self, record):
        def clock(time):
            return 0 if time is None else round((EPOCH + time) * 1000)

        def entries(seconds):
            return {
                "entry" + "\u2603" * index: {
                    "key": HADOOP_NAMES.get(name, name),
                    "value": str(int(each)),
                }
                for index, (name, each) in enumerate(seconds.items())
            }

        job, now = record.submission, self.simulation.now
        used, lost = self.seconds(job.name), self.seconds(job.name, evicted=[True])
        evicted = [each for each, _, was_evicted in self.containers[job.name] if was_evicted]
        app = {
            "id": job.name,
            "user": job.user,
            "queue": record.queue,
            "applicationType": "MAPREDUCE",
            "startedTime": clock(job.at),
            "launchTime": clock(record.started),
            "finishedTime": clock(record.finished),
            "elapsedTime": clock(record.finished or now) - clock(job.at),
            "allocatedMB": -1,
            "runningContainers": -1,
            "memorySeconds": int(used["memory"]),
            "vcoreSeconds": int(used["vcores"]),
            "resourceSecondsMap": entries(used),
            "preemptedResourceMB": sum(each.resource.memory for each in evicted),
            "numNonAMContainerPreempted": sum(not each.is_am for each in evicted),
            "numAMContainerPreempted": sum(each.is_am for each in evicted),
            "preemptedMemorySeconds": int(lost["memory"]),
            "preemptedVcoreSeconds": int(lost["vcores"]),
            "preemptedResourceSecondsMap": entries(lost),
        }
        if (live := self.simulation.application(job.name)) and live.containers:
            am = {"amUsed": {"memory": job.am.memory, "vCores": job.am.vcores}}
            app["resourceInfo"] = {"resourceUsagesByPartition": [am]}
            app["allocatedMB"], app["runningContainers"] = live.used.memory, len(live.containers)
            app["resourceRequests"] = [{"resourceName": "*", "numContainers": live.pending}]
        return app
