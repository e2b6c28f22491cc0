"""Leaders are killed and the API server restarts under a changing load. Nothing may be lost."""

from __future__ import annotations

import signal
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.kubernetes.kubelets import is_terminating, node_of
from tests.kubernetes.server import wait_until
from tests.runtime.kubernetes.manifests import gang, key_of, node, pods, two_queues

LEASE = 4  # seconds


def job_of(pod):
    return key_of(pod).rpartition("-")[0]


class Workload:
    """Gangs and single pods in two queues that reclaim from each other. Each job is finished only
    once all of its pods have run at the same time. A controller replaces evicted pods, except
    carol's, which are single and may not be preempted: those must simply survive.
    """

    def __init__(self, cluster, chance):
        self._cluster = cluster
        self._chance = chance
        self.sizes = {}  # of the unfinished jobs
        cluster.kubelets.replaces = lambda pod: pod["metadata"]["namespace"] != "carol"

    def wave(self, serial):
        choice, manifests = self._chance.choice, []
        queue = "ab"[serial // 2 % 2]
        for index in range(2):
            key, size = f"{choice(['alice', 'bob'])}/gang{serial}x{index}", choice([4, 8, 12])
            manifests += gang(key, size, gpus=choice([1, 1, 2]), queue=queue)
            self.sizes[key] = size
        for index in range(2):
            key = f"carol/bare{serial}x{index}"
            notes = {"volcano.sh/preemptable": "false"}
            manifests += pods(key, 1, cpu=choice([1, 3]), gpus=1, queue=choice("ab"), notes=notes)
            self.sizes[key] = 1
        return manifests

    def wide_gang(self, serial):
        """Of more pods than are bound at once, so that a fault can fall between them."""
        key = f"alice/wide{serial}"
        self.sizes[key] = 36
        return gang(key, 36, cpu=None, memory="8Gi", queue="a", labels={"wide": str(serial)})

    def jobs(self):
        """The pods of each unfinished job that are not on their way out."""
        jobs = defaultdict(list)
        for each in self._cluster.server.list("/api/v1/pods"):
            if not is_terminating(each):
                jobs[job_of(each)].append(each)
        return {job: jobs[job] for job in self.sizes}

    def is_sound(self):
        """No pod is missing, and each job is bound whole or not at all."""
        return all(
            len(members) == self.sizes[job] and len({bool(node_of(p)) for p in members}) == 1
            for job, members in self.jobs().items()
        )

    def partial(self):
        return {
            job for job, each in self.jobs().items() if len({*map(bool, map(node_of, each))}) > 1
        }

    def finish(self, share):
        for job, members in self.jobs().items():
            is_whole = sum(bool(node_of(each)) for each in members) == self.sizes[job]
            if is_whole and ("wide" in job or self._chance.random() < share):
                del self.sizes[job]
        # Also the replacements of pods that were evicted just as their job finished
        for each in self._cluster.server.list("/api/v1/pods"):
            if job_of(each) not in self.sizes:
                self._cluster.kubelets.remove(key_of(each))
        return not self.sizes


def _leader_among(schedulers):
    def leader():
        return next((each for each in schedulers if each.state == "scheduling"), None)

    return wait_until(leader, "there is a leader")


def _await_binding(server, selector, seconds):
    """Until a pod with those labels is on a node, or for so many seconds."""
    query = f"labelSelector={selector}&fieldSelector=spec.nodeName!%3D&timeoutSeconds={seconds}"
    with closing(server.connect()) as watch:
        headers = {"Authorization": f"Bearer {server.token}"}
        watch.request("GET", f"/api/v1/pods?watch=1&{query}", headers=headers)
        watch.getresponse().readline()


def _await_bindings(kubelets, count, seconds):
    enough, deadline = kubelets.bindings + count, time.monotonic() + seconds
    while kubelets.bindings < enough and time.monotonic() < deadline:
        time.sleep(0.005)


def wreak(cluster, chance, faults, restarts, turnover=0.5, report=lambda tally: None):
    """Every other fault is aimed at a gang's binding. Returns a tally of what happened.

    After each, every gang must come to be whole or unbound, with no node ever overcommitted.
    Then the share `turnover` of the running jobs finishes.
    """
    work, server, tally = Workload(cluster, chance), cluster.server, Counter()
    cluster.add(*(node(f"n{index}", cpu=12, gpus=8) for index in range(6)))
    cluster.write_queues(two_queues())
    restarting = set(chance.sample(range(faults), restarts))

    def start():
        return cluster.start("--gang-timeout=2", lease=LEASE)

    schedulers = [start(), start()]
    for serial in range(faults):
        leader, is_aimed = _leader_among(schedulers), serial % 2 == 0
        with ThreadPoolExecutor(1) as pool:
            manifests = work.wide_gang(serial) if is_aimed else work.wave(serial // 2)
            submitted = pool.submit(cluster.add, *manifests)
            if is_aimed:
                _await_binding(server, f"wide%3D{serial}", 10)
            else:
                _await_bindings(cluster.kubelets, chance.choice([1, 2, 5]), chance.uniform(0.2, 2))
            if serial in restarting:
                server.kill_api()
                server.start_api()
            else:
                leader.stop(signal.SIGKILL)
                schedulers[schedulers.index(leader)] = start()
            submitted.result()
        tally["restarts" if serial in restarting else "kills"] += 1
        tally["seen to cut a gang's binding short"] += f"alice/wide{serial}" in work.partial()
        _leader_among(schedulers)
        wait_until(work.is_sound, "no pod is missing and no gang is partial")
        work.finish(share=turnover)
        assert not cluster.kubelets.faults
        report(tally)

    wait_until(lambda: work.finish(share=1), "every job has run")
    assert not [key for key in cluster.kubelets.evicted if key.startswith("carol/")]
    return tally + Counter(
        bindings=cluster.kubelets.bindings, evicted=len(cluster.kubelets.evicted)
    )
