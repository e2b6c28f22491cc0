"""Schedulers die and the API server restarts. The kubelets audit every binding meanwhile."""

from __future__ import annotations

import asyncio
import random
import signal
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from capsched.runtime.kubernetes.client.api import connect
from capsched.runtime.kubernetes.client.credentials import from_kubeconfig
from capsched.runtime.kubernetes.client.lease import Lease
from tests.kubernetes.cluster import LEASES
from tests.kubernetes.kubelets import is_terminating, node_of
from tests.kubernetes.server import wait_until
from tests.runtime.kubernetes.manifests import gang, key_of, node, pod, pods, two_queues

LEASE = 4  # seconds


def leader_among(schedulers):
    def leader():
        return next((each for each in schedulers if each.state == "scheduling"), None)

    return wait_until(leader, "there is a leader")


def test_a_leader_that_is_told_to_stop_hands_over_its_lease(cluster):
    cluster.add(node("n"))
    first = cluster.start().wait_until_it_is("scheduling")
    second = cluster.start(lease=LEASE).wait_until_it_is("standing by")
    assert (first.metric("capsched_leader"), second.metric("capsched_leader")) == (1, 0)
    assert second.get("/healthz") == "ok\n"
    assert first.stop(signal.SIGTERM) == 0
    lease = cluster.server.list(LEASES)[0]
    assert lease["spec"]["holderIdentity"] != first.wait_for_log(r"leading as (\S+)")[1]
    cluster.add(pod("alice/p"))
    cluster.wait_until_bound("alice/p")


def test_a_leader_that_was_frozen_past_its_lease_binds_nothing_on_waking(cluster):
    cluster.add(node("n"))
    frozen = cluster.start("--verbose", lease=LEASE).wait_until_it_is("scheduling")
    frozen.process.send_signal(signal.SIGSTOP)
    cluster.add(pod("alice/p", cpu=8, queue="default"))
    # The new leader has no queue for alice's pod, which the old one would give the same node.
    cluster.add(pod("bob/p", cpu=8, queue="b"))
    cluster.start(queues=two_queues())
    cluster.wait_until_bound("bob/p")
    frozen.process.send_signal(signal.SIGCONT)
    frozen.wait_until_it_is("standing by")
    assert "lost the Lease" in frozen.log
    assert list(cluster.bound()) == ["bob/p"]


def test_the_lease_is_renewed_during_a_long_decision(cluster):
    def renewed():
        return cluster.server.call("GET", f"{LEASES}/capsched")["spec"]["renewTime"]

    async def lead():
        async with connect(from_kubeconfig(cluster.server.kubeconfig())) as api:
            lease = Lease(api, "capsched", "capsched", 30)
            await lease.acquire()
            keeping, acquired = asyncio.create_task(lease.keep()), renewed()
            await asyncio.sleep(0)
            wait_until(lambda: renewed() != acquired, "it is renewed while the loop is blocked")
            keeping.cancel()

    asyncio.run(lead())


def test_what_happened_while_a_watch_was_broken_is_found_by_listing_again(cluster):
    cluster.add(node("n"), pod("alice/old", cpu=8), pod("bob/new", cpu=8))
    scheduler = cluster.start(lease=3600)
    cluster.wait_until_running(1)
    (first,) = cluster.bound()
    scheduler.process.send_signal(signal.SIGSTOP)
    cluster.server.kill_api()
    cluster.server.start_api()
    cluster.kubelets.remove(first)
    # Only a server that starts after the deletion has forgotten it.
    cluster.server.kill_api()
    cluster.server.start_api()
    scheduler.process.send_signal(signal.SIGCONT)
    cluster.wait_until_bound(*{"alice/old", "bob/new"} - {first})
    assert "cannot follow /api/v1/pods: Expired: too old resource version" in scheduler.log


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
        for index in range(3):
            key, size = f"{choice(['alice', 'bob'])}/gang{serial}x{index}", choice([4, 8, 12])
            manifests += gang(key, size, gpus=choice([1, 1, 2]), queue=queue)
            self.sizes[key] = size
        for index in range(3):
            key = f"carol/bare{serial}x{index}"
            notes = {"volcano.sh/preemptable": "false"}
            manifests += pods(key, 1, cpu=choice([1, 3]), gpus=1, queue=choice("ab"), notes=notes)
            self.sizes[key] = 1
        return manifests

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
        return sum(len({bool(node_of(p)) for p in each}) > 1 for each in self.jobs().values())

    def finish(self, share):
        for job, members in self.jobs().items():
            is_whole = sum(bool(node_of(each)) for each in members) == self.sizes[job]
            if is_whole and self._chance.random() < share:
                del self.sizes[job]
        # Also the replacements of pods that were evicted just as their job finished
        for each in self._cluster.server.list("/api/v1/pods"):
            if job_of(each) not in self.sizes:
                self._cluster.kubelets.remove(key_of(each))
        return not self.sizes


def test_twenty_kills_and_a_restart_of_the_server_lose_nothing(cluster):
    chance = random.Random(8)
    work = Workload(cluster, chance)
    cluster.add(*(node(f"n{index}", cpu=12, gpus=8) for index in range(8)))
    cluster.write_queues(two_queues())

    def start():
        return cluster.start("--gang-timeout=2", lease=LEASE)

    def strike(bindings, seconds):
        """Returns after so many more bindings, or so many seconds."""
        enough, deadline = cluster.kubelets.bindings + bindings, time.monotonic() + seconds
        while cluster.kubelets.bindings < enough and time.monotonic() < deadline:
            time.sleep(0.001)

    schedulers, caught_partial = [start(), start()], 0
    for serial in range(21):
        leader = leader_among(schedulers)
        with ThreadPoolExecutor(1) as pool:
            submitted = pool.submit(cluster.add, *work.wave(serial))
            strike(chance.choice([1, 1, 2, 5, 15]), chance.uniform(0.2, 2))
            if serial == 10:
                cluster.server.kill_api()
                cluster.server.start_api()
            else:
                leader.stop(signal.SIGKILL)
                schedulers[schedulers.index(leader)] = start()
            submitted.result()
        caught_partial += bool(work.partial())
        leader_among(schedulers)
        wait_until(work.is_sound, "no pod is missing and no gang is partial")
        work.finish(share=0.7)
        assert not cluster.kubelets.faults

    wait_until(lambda: work.finish(share=1), "every job has run")
    assert not [key for key in cluster.kubelets.evicted if key.startswith("carol/")]
    print(f"{caught_partial} faults left a gang partial; {len(cluster.kubelets.evicted)} evictions")
