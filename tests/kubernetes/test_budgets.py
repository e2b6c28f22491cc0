"""Reclaim against the real Eviction API and the real disruption controller."""

from __future__ import annotations

import pytest

from tests.kubernetes.server import wait_until
from tests.runtime.kubernetes.manifests import budget, gang, key_of, node, pod, pods, two_queues

pytestmark = pytest.mark.usefixtures("controllers")

DB = {"app": "db"}


def guard(cluster, name="db", *, at_least, allowing):
    cluster.add(budget(f"alice/{name}", DB, minAvailable=at_least))

    def is_counted():
        path = f"/apis/policy/v1/namespaces/alice/poddisruptionbudgets/{name}"
        status = cluster.server.call("GET", path)["status"]
        return status.get("observedGeneration") and status["disruptionsAllowed"] == allowing

    wait_until(is_counted, f"the budget allows {allowing}")


def fill_with(cluster, *batches):
    """One after another, so that the last is the newest, and the first choice of victim."""
    cluster.add(node("n", cpu=4))
    scheduler, count = cluster.start(queues=two_queues()), 0
    for batch in batches:
        cluster.add(*batch)
        cluster.wait_until_running(count := count + len(batch))
    return scheduler


def test_reclaim_plans_around_a_budget_and_waits_for_the_victim_to_be_gone(cluster):
    guarded = pods("alice/db", 3, queue="a", labels=DB)
    scheduler = fill_with(cluster, [pod("alice/batch", queue="a")], guarded)
    guard(cluster, at_least=3, allowing=0)
    cluster.kubelets.lingering = True
    cluster.add(pod("bob/claimant", queue="b"))
    why = cluster.wait_for_event("alice/batch", "Preempted")
    assert why.startswith("evicted to make room for bob/claimant: root.a borrows")
    assert "planning around the disruption budget alice/db" in scheduler.log
    cluster.wait_until_told("bob/claimant", "room is being reclaimed for it")

    cluster.kubelets.remove("alice/batch")
    cluster.wait_until_bound("bob/claimant")
    assert cluster.bound().keys() == {"bob/claimant", *map(key_of, guarded)}


@pytest.mark.parametrize(("at_least", "unready"), [(1, None), (0, "alice/g-0")])
def test_no_member_of_a_gang_is_evicted_if_its_budget_allows_only_some(cluster, at_least, unready):
    """Under a budget that desires no healthy pod, one that is not ready counts too."""
    cluster.kubelets.is_ready = lambda pod: key_of(pod) != unready
    scheduler = fill_with(cluster, gang("alice/g", 4, queue="a", labels=DB))
    guard(cluster, at_least=at_least, allowing=3)
    cluster.add(pod("bob/claimant", queue="b"))
    scheduler.wait_for_log("planning around the disruption budget alice/db")
    cluster.wait_until_told("bob/claimant", "no node has")
    assert cluster.by_namespace() == {"alice": 4}


def test_a_pod_under_two_budgets_is_not_even_tried(cluster):
    """The server answers 500 to any eviction of it."""
    batch, guarded = pods("alice/batch", 3, queue="a"), [pod("alice/db", queue="a", labels=DB)]
    scheduler = fill_with(cluster, batch, guarded)
    for name in ("db", "again"):
        guard(cluster, name, at_least=0, allowing=1)
    cluster.add(pod("bob/claimant", queue="b"))
    cluster.wait_until_bound("bob/claimant", "alice/db")
    assert "planning around the disruption budgets alice/again and alice/db" in scheduler.log
    assert "cannot evict" not in scheduler.log


def test_reclaim_plans_around_a_refusal_that_only_the_server_can_give(cluster):
    scheduler = fill_with(cluster, pods("alice/batch", 3, queue="a"), [pod("alice/db", queue="a")])
    cluster.refuse_eviction("alice/db")
    cluster.add(pod("bob/claimant", queue="b"))
    cluster.wait_until_bound("bob/claimant", "alice/db")
    assert "cannot evict alice/db" in scheduler.log
    assert cluster.by_namespace() == {"alice": 3, "bob": 1}
