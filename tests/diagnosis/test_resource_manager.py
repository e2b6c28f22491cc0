import json
import random
import socket
import threading
from contextlib import contextmanager
from copy import deepcopy
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from capsched import InputError, Resource, load_config
from capsched.diagnosis.replica import Replica
from capsched.diagnosis.resource_manager import ObservedCluster, queues, read_replies
from capsched.diagnosis.snapshot import NodeState, Snapshot
from capsched.model.application import ACTIVE, PENDING
from tests.damage import SEEDS, damaged
from tests.diagnosis.replies import amount, application, at_the_user_limit, leaf, replies, save
from tests.diagnosis.scenario import changes, gib, hadoop_xml, split


def observe(documents, file=None):
    return ObservedCluster(read_replies([save(documents)], 1), file and load_config(file))


def explain(cluster, name):
    (position,) = cluster.find(name)
    return cluster.explain(position, whole=False)


def test_the_replies_alone_give_the_setting_and_the_file_gives_its_line():
    file = hadoop_xml(split(eng=50, ops=50) | {"root.eng.user-limit-factor": 1})
    alone, with_file = observe(at_the_user_limit()), observe(at_the_user_limit(), file)

    assert str(explain(alone, "job-1")).endswith("root.eng.user-limit-factor to 1.02 or more.")
    assert str(explain(with_file, "job-1")).endswith("or more (capacity-scheduler.xml:5).")
    assert "Give the queue file" in " ".join(alone.unknowns())
    assert alone.disagreements() == with_file.disagreements() == []


def test_a_file_that_the_cluster_has_not_loaded_is_noticed():
    file = hadoop_xml(split(eng=50, ops=50) | {"root.eng.user-limit-factor": 2})
    (warning,) = observe(at_the_user_limit(), file).disagreements()

    assert warning.message == "root.eng: user-limit-factor is 1 in the ResourceManager, 2 here"
    with pytest.raises(InputError, match=r"there is no queue root\.eng"):
        observe(at_the_user_limit(), hadoop_xml(split(default=100)))


def test_containers_are_laid_out_so_that_each_node_has_its_free_room():
    applications = [application(1, "alice", 45), application(2, "bob", 49, [(1, 4)])]
    leaves = [leaf("eng", 94, userLimitFactor=4)]
    leaves[0]["capacity"] = 100
    cluster = observe(replies(applications, leaves, node_use=(47, 47)))

    assert "no node has 4 GiB free" in explain(cluster, "job-2").summary


def test_an_application_that_is_not_activated_waits_at_the_am_limit():
    waiting = application(2, "alice", 0, [(1, 4)], diagnostics="is not yet activated")
    cluster = observe(replies([application(1, "alice", 4, am=4), waiting], node_use=(4, 0)))
    explanation = explain(cluster, "job-2")

    assert explanation.reason.code == "user-am-limit"
    assert changes(explanation.suggestions[0]) == {"root.eng.maximum-am-resource-percent": "0.15"}


def test_a_wait_that_no_limit_in_sight_explains_is_admitted():
    waiting = application(2, "alice", 0, [(1, 1)], diagnostics="is not yet activated")
    cluster = observe(replies([application(1, "alice", 1), waiting], node_use=(1, 0)))

    assert "no limit in sight" in explain(cluster, "job-2").summary
    assert explain(cluster, "job-2").details == ("YARN says: is not yet activated",)


def test_a_scheduling_request_is_read_with_its_partition_and_constraint():
    constraint = "and(notin,node,shard:in,node,yarn_node_partition/=[gpu])"
    wanted = {"capability": amount(4), "numContainers": 3, "placementConstraint": constraint}
    on_a_rack = wanted | {"resourceName": "/r1"}
    cluster = observe(replies([application(1, "alice", 51, resourceRequests=[wanted, on_a_rack])]))
    (request,) = cluster.snapshot.applications[0].requests

    assert (request.resource.memory, request.count, request.partition) == (4096, 3, "gpu")
    assert constraint in explain(cluster, "job-1").details[-1]


def test_hadoop_2_7_tells_cores_by_another_name_and_activation_by_counts():
    size = {"memory": 2048, "virtualCores": 3}
    am = {"priority": {"priority": 0}, "resourceName": "*", "capability": size, "numContainers": 1}
    waiting = [
        application(number, user, queue="eng", resourceRequests=[am])
        for number, user in [(2, "alice"), (3, "bob"), (4, "bob")]
    ]
    counts = {"numActiveApplications": 1, "numPendingApplications": 1}
    users = {"user": [{"username": name, **counts} for name in ("alice", "bob")]}
    eng = leaf("eng", 51, numActiveApplications=2, numPendingApplications=2, users=users)
    cluster = observe(replies([application(1, "alice", 51), *waiting], [eng, leaf("ops")]))
    states = cluster.snapshot.applications

    assert [state.stage for state in states] == [ACTIVE, PENDING, ACTIVE, PENDING]
    assert states[1].am.resource == Resource(memory="2Gi", vcores=3)


def test_a_queue_without_a_capacity_is_not_taken_to_have_none():
    with pytest.raises(InputError, match=r"queue\[0\].capacity: expected a number"):
        observe(replies([], [leaf("eng", capacity=None), leaf("ops")]))


@pytest.mark.parametrize("cores", [7, 10**15])
def test_an_am_of_unknown_size_is_an_equal_part_in_whole_cores(cores):
    held = {"allocatedMB": 2048, "allocatedVCores": cores, "resourceInfo": None}
    (state,) = observe(replies([application(1, "alice", 2, **held)])).snapshot.applications
    assert (state.am.resource.memory, state.am.resource.vcores) == (1024, cores // 2)


def test_applications_that_the_caller_may_not_view_are_counted():
    hidden = {"id": "application_1_0009", "user": "eve", "queue": "eng", "state": "RUNNING"}
    cluster = observe(replies([hidden]))

    assert "What 1 of the applications hold" in next(cluster.unknowns())
    assert "the memory in use is 52224" in cluster.disagreements()[0].message


def test_the_schedulers_reply_alone_shows_where_work_waits():
    user = {"username": "alice", "resourcesUsed": amount(51), "userResourceLimit": amount(50)}
    eng = leaf("eng", 51, pendingContainers=30, numPendingApplications=2, users={"user": [user]})
    cluster = observe({"scheduler": replies([], [eng, leaf("ops")])["scheduler"]})

    assert list(cluster.backlog())[-1] == (
        "root.eng: user alice has 51 GiB, over the user limit of 50 GiB (user-limit-factor 1)"
    )


@pytest.mark.parametrize("mode", ["absolute-mode", "weight-mode", "scheduler-response"])
def test_queues_rebuilt_from_hadoops_sample_replies_have_the_limits_shown(shared_data, mode):
    found = read_replies([str(shared_data / "rm-rest" / f"hadoop-3.4.1--{mode}.json")], 1)
    cluster = ObservedCluster(found)
    tree = Replica(cluster.snapshot).engine.tree

    assert cluster.disagreements() == []
    for path, shown in queues.leaves(found.scheduler).items():
        assert (
            tree.by_path[path].usages[0].am_limit.memory == shown.resource("AMResourceLimit").memory
        )


def test_queues_are_rebuilt_from_a_reply_of_hadoop_2(shared_data):
    found = read_replies([str(shared_data / "rm-rest" / "trozamon--hadmin--scheduler.json")], 1)
    config = ObservedCluster(found).snapshot.config
    tree = Replica(Snapshot(config, (NodeState("n", gib(100)),))).engine.tree

    assert tree.by_path["root.staff.dev"].usages[0].share == pytest.approx(0.45)
    assert tree.by_path["root.staff.qa"].users.factor == 10


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<scheduler/>", "reply.json:1: is not JSON.*Accept: application/json"),
        ("<html>Authentication required</html>", "like a web page"),
        ("This is standby RM. The redirect url is: /ws", "ask the active one"),
        ('{"RemoteException": {}}', "like an error from the ResourceManager"),
        ('{"app": {}}', "about one application"),
        ("", "is empty"),
        ("[]", "is not a reply of"),
        ('{"apps": null}', "scheduler is missing"),
        ('{"scheduler": {"schedulerInfo": {"type": "fairScheduler"}}}', "not 'fairScheduler'"),
        ("[" * 100_000, "is not JSON"),
    ],
    ids=["xml", "login", "standby", "error", "app", "empty", "list", "apps", "fair", "deep"],
)
def test_what_is_no_reply_is_refused(write, content, cause):
    with pytest.raises(InputError, match=cause):
        read_replies([write("reply.json", content)], 1)


def fields(document):
    for key in range(len(document)) if isinstance(document, list) else document:
        yield document, key
        if isinstance(document[key], dict | list):
            yield from fields(document[key])


def test_a_damaged_reply_is_explained_or_refused():
    odd = [None, -1, 0, 2, 1e15, 1e300, "NaN", "x", "", "root", "\ud800", [], [1], {}, True]
    read = 0
    for seed in SEEDS:
        dice, user = random.Random(seed), {"username": "bob", "numActiveApplications": 1}
        eng = leaf("eng", 2, numActiveApplications=2, pendingContainers=1, users={"user": [user]})
        waiting = [
            application(1, "alice", 2, [(1, 8)], reservedMB=0),
            application(2, "bob", 0, [(1, 1)]),
        ]
        documents = replies(waiting, [eng, leaf("ops")], node_use=(2,))
        for _ in range(dice.randrange(4)):
            holder, key = dice.choice(list(fields(documents)))
            holder[key] = deepcopy(dice.choice(odd))
        folder = save(documents)
        if dice.random() < 0.3:
            file = Path(folder, f"{dice.choice(list(documents))}.json")
            file.write_bytes(damaged(file.read_text(), dice, []))
        try:
            cluster = ObservedCluster(read_replies([folder], 1))
            said = [*cluster.disagreements(), *cluster.backlog(), *cluster.unknowns()]
            if seed % 20 == 0:  # an explanation costs many times as much
                said += [cluster.explain(position, whole=False) for position in cluster.waiting()]
            read += all(map(str, said))
        except InputError:
            pass
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert 0 < read < len(SEEDS)


@contextmanager
def serving(answer):
    """A server on loopback. `answer` maps a path's last part to a status, headers and a body."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            status, headers, body = answer(self.path.partition("?")[0].rpartition("/")[2])
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
            thread.join()


def test_a_url_is_asked_for_four_replies_of_which_the_newest_may_be_missing():
    documents = at_the_user_limit()
    with serving(lambda name: (200 if name in documents else 404, {}, documents.get(name))) as both:
        url, requests = both
        cluster = ObservedCluster(read_replies([f"{url}/cluster?user.name=yarn"], 60))

    assert explain(cluster, "job-1").reason.code == "user-limit"
    assert requests[:2] == [
        "/ws/v1/cluster/scheduler?user.name=yarn",
        "/ws/v1/cluster/apps?states=ACCEPTED,RUNNING&user.name=yarn",
    ]
    assert "1024 MB and 1 vcore are assumed" in " ".join(cluster.unknowns())


@pytest.mark.parametrize(
    ("status", "headers", "advice"),
    [(401, {}, "--negotiate"), (307, {"Location": "/active"}, "standby"), (500, {}, "500")],
)
def test_a_refusal_is_reported_and_no_redirection_is_followed(status, headers, advice):
    with serving(lambda _: (status, headers, None)) as (url, requests):
        with pytest.raises(InputError, match=advice):
            read_replies([url], 60)
        assert len(requests) == 1


def test_a_server_that_never_answers_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match="no whole reply within"):
            read_replies([url], 0.05)


@pytest.mark.parametrize("url", ["file:///saved", "http://", "http://[", "http://:port"])
def test_what_is_no_usable_url_is_refused_unasked(url):
    with pytest.raises(InputError, match="HOST:PORT"):
        read_replies([url], 1)
