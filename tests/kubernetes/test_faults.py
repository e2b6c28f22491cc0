"""Schedulers die and the API server restarts. The kubelets audit every binding meanwhile."""

from __future__ import annotations

import asyncio
import random
import signal

from capsched.runtime.kubernetes.client.api import connect
from capsched.runtime.kubernetes.client.credentials import from_kubeconfig
from capsched.runtime.kubernetes.client.lease import Lease
from tests.kubernetes.chaos import LEASE, wreak
from tests.kubernetes.cluster import LEASES
from tests.kubernetes.server import wait_until
from tests.runtime.kubernetes.manifests import node, pod, two_queues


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


def test_kills_and_a_restart_of_the_server_lose_nothing(cluster):
    tally = wreak(cluster, random.Random(8), faults=8, restarts=1)
    assert (tally["kills"], tally["restarts"]) == (7, 1)
