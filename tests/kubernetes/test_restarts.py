"""What a new leader knows of the time before it."""

from __future__ import annotations

import json
import re
import signal
import time
from datetime import UTC, datetime

from tests.kubernetes.cluster import PAST_USE
from tests.kubernetes.server import pod_path, wait_until
from tests.runtime.kubernetes.manifests import node, one_queue, pod, two_queues


def test_pods_keep_their_ages_for_reclaim_and_for_the_expected_start(cluster):
    started = int(time.time()) // 60 * 60 - 7200
    cluster.add(node("n", cpu=2))
    cluster.add(pod("alice/old", queue="a", nodeName="n"))
    cluster.add(pod("alice/young", queue="a", nodeName="n", notes={"capsched/estimate": "3h"}))
    cluster.wait_until_running(2)
    for name, seconds in {"old": started - 86400, "young": started + 30}.items():
        status = {"startTime": datetime.fromtimestamp(seconds, UTC).isoformat()}
        cluster.server.call("PATCH", f"{pod_path(f'alice/{name}')}/status", {"status": status})
    queues = two_queues()
    queues["queues"]["a"]["minimum-run-time"] = "1d"
    cluster.add(pod("bob/claimant", queue="b", activeDeadlineSeconds=86400))
    cluster.start(queues=queues)
    cluster.wait_until_bound("bob/claimant")
    assert cluster.kubelets.evicted == ["alice/old"]

    cluster.add(pod("carol/next", queue="a"))
    message = cluster.wait_until_told("carol/next", "It is number 1 of 1 in line in root.a")[
        "message"
    ]
    moment = datetime.fromtimestamp(started + 3 * 3600, UTC).strftime("%Y-%m-%d %H:%M")
    assert re.search(f"expected to start at {moment} UTC$", message)


def test_past_use_outlives_a_leader(cluster):
    queues = one_queue(**{"ordering-policy": "fair-share"})
    cluster.add(node("n", cpu=1), pod("alice/earlier"))
    first = cluster.start(queues=queues)
    cluster.wait_for_event("alice/earlier", "Scheduled")
    cluster.add(pod("alice/again"))
    cluster.wait_until_told("alice/again", "in line")  # by when time has passed
    assert first.stop(signal.SIGTERM) == 0
    saved = json.loads(cluster.server.call("GET", PAST_USE)["data"]["capsched"])
    assert saved["root.default"]["use"]["alice"]["vcores"] > 0

    cluster.kubelets.remove("alice/earlier")
    cluster.add(pod("bob/newcomer"))
    cluster.start()
    assert list(wait_until(cluster.bound, "one is bound")) == ["bob/newcomer"]
