import random

import pytest

from capsched import CapacityScheduler, InvalidCall
from tests.diagnosis.scenario import Cluster, changes, gib, hadoop_xml, split

HALVES = split(eng=50, ops=50)


def test_the_limit_its_arithmetic_and_the_line_to_change():
    cluster = Cluster(hadoop_xml(HALVES | {"root.eng.user-limit-factor": 1}))
    app = cluster.run("etl-7", "alice", "eng", 80)

    assert str(cluster.explain(app)) == (
        "etl-7 is waiting: user alice is at the user limit in root.eng.\n"
        "  in use  51 GiB\n"
        "  limit   50 GiB = 50 GiB capacity × user-limit-factor 1\n"
        "  49 GiB of the cluster is idle.\n"
        "  It is expected to start in 1h, if nothing else arrives.\n"
        "To start it: set yarn.scheduler.capacity.root.eng.user-limit-factor to 1.02 or more "
        "(capacity-scheduler.xml:5)."
    )


def test_a_change_can_be_sized_for_all_that_it_asks_for():
    cluster = Cluster(hadoop_xml(HALVES))
    app = cluster.run("etl", "alice", "eng", 80)
    cluster.apply(cluster.explain(app, whole=True).suggestions[0])

    assert app.pending == 0


def test_a_second_limit_is_named_and_lifted_too():
    cluster = Cluster(hadoop_xml(HALVES | {"root.eng.maximum-capacity": 55}))
    app = cluster.run("etl", "alice", "eng", 80, gib(6))
    (suggestion,) = cluster.explain(app).suggestions

    assert changes(suggestion) == {
        "root.eng.maximum-capacity": "60",
        "root.eng.user-limit-factor": "1.08",
    }
    assert "Then user alice is at the user limit in root.eng, so also set" in str(suggestion)


def test_a_full_cluster_behind_the_limit_is_admitted():
    cluster = Cluster(hadoop_xml(HALVES))
    app = cluster.run("etl", "alice", "eng", 80)
    cluster.run("web", "bob", "ops", 49)
    (suggestion,) = cluster.explain(app).suggestions

    assert (suggestion.effect, suggestion.then.code) == ("still-waits", "no-room")


def test_starting_an_am_is_not_enough_if_its_tasks_then_wait():
    cluster = Cluster(hadoop_xml(split(eng=5, ops=95) | {"root.eng.maximum-capacity": 10}))
    cluster.run("first", "alice", "eng", am=gib(3))
    app = cluster.run("second", "alice", "eng", 1, am=gib(3))
    suggestion = cluster.explain(app).suggestions[0]

    assert len(suggestion.changes) == 2
    cluster.apply(suggestion)
    assert app.running == 1


def test_the_share_among_users_is_told_from_the_cap():
    settings = {"root.eng.user-limit-factor": 2, "root.eng.minimum-user-limit-percent": 10}
    cluster = Cluster(hadoop_xml(HALVES | settings))
    app = cluster.run("etl", "alice", "eng", 30)
    cluster.run("picky", "bob", "eng").request(gib(1), 1, node_filter=lambda node: False)
    app.request(gib(1), 5)
    explanation = cluster.explain(app)

    assert "a share among 2 users" in str(explanation)
    assert [list(changes(each)) for each in explanation.suggestions] == [
        ["root.eng.minimum-user-limit-percent"],
        ["root.eng.user-settings.alice.weight"],
    ]


@pytest.mark.parametrize("setting", ["root.eng", "root", "user.alice"])
def test_max_parallel_apps_is_raised_where_it_binds(setting):
    cluster = Cluster(hadoop_xml(HALVES | {f"{setting}.max-parallel-apps": 1}))
    *_, third = (cluster.run(name, "alice", "eng", 1) for name in "abc")

    assert changes(cluster.explain(third).suggestions[0]) == {f"{setting}.max-parallel-apps": "3"}


def test_an_absolute_maximum_rises_with_its_parents():
    amounts = "[memory=20480,vcores=20]"
    properties = split(eng=amounts) | {"root.eng.queues": "etl", "user-limit-factor": 5}
    for key in ("eng.maximum-capacity", "eng.etl.capacity", "eng.etl.maximum-capacity"):
        properties[f"root.{key}"] = amounts
    cluster = Cluster(hadoop_xml(properties))
    app = cluster.run("etl", "alice", "etl", 6, gib(4))
    (suggestion,) = cluster.explain(app).suggestions

    assert changes(suggestion) == dict.fromkeys(
        ["root.eng.etl.maximum-capacity", "root.eng.maximum-capacity"], "[memory=24576,vcores=20]"
    )
    cluster.apply(suggestion)
    assert app.pending == 0


def test_a_gang_over_the_cap_gets_the_factor_that_fits_it():
    cluster = Cluster(hadoop_xml(HALVES))
    app = cluster.run("train", "alice", "eng", 15, gib(5), min_member=15)
    (suggestion,) = cluster.explain(app).suggestions

    assert changes(suggestion) == {"root.eng.user-limit-factor": "1.5"}
    cluster.apply(suggestion)
    assert app.running == 15


def test_a_queue_created_on_demand_is_changed_through_its_template():
    template = "root.users.auto-queue-creation-v2.template.user-limit-factor"
    creation = {"root.users.auto-queue-creation-v2.enabled": "true", template: 1}
    cluster = Cluster(hadoop_xml(split(users="1w", ops="1w") | creation))
    cluster.scheduler.finish_application(cluster.run("gone", "bob", "root.users.bob"))
    app = cluster.run("etl", "alice", "root.users.alice", 80)
    (suggestion,) = cluster.explain(app).suggestions

    assert changes(suggestion) == {template: "1.04"}  # bob's idle queue still takes half
    cluster.apply(suggestion)
    assert app.running == 27


def test_a_partition_has_its_own_maximum():
    labels = "accessible-node-labels.gpu"
    properties = split(eng=100) | {f"root.eng.{labels}.capacity": 100}
    properties |= {f"root.{labels}.capacity": 100, f"root.eng.{labels}.maximum-capacity": 50}
    cluster = Cluster(hadoop_xml(properties))
    cluster.scheduler.add_node("g", gib(10, 10), partition="gpu")
    explanation = cluster.explain(cluster.run("train", "alice", "eng", 8, partition="gpu"))

    assert "5 GiB of partition gpu is idle." in explanation.details
    assert changes(explanation.suggestions[0]) == {f"root.eng.{labels}.maximum-capacity": "60"}


def test_a_yaml_file_is_answered_in_its_own_words(write):
    file = write("queues.yaml", "queues:\n  eng: {capacity: 50}\n  ops: {capacity: 50}")
    cluster = Cluster(file)
    (suggestion,) = cluster.explain(cluster.run("etl", "alice", "eng", 80)).suggestions

    assert str(suggestion) == (
        "To start it: set queues.eng.user-limit-factor to 1.02 or more (add it near queues.yaml:2)."
    )


VOLCANO = """
    kind: Queue
    metadata: {name: eng}
    spec:
      deserved: {cpu: 20}
      capability: {cpu: %d, memory: 100Gi}
    ---
    kind: Queue
    metadata: {name: ops}
    spec:
      deserved: {cpu: 80}
      guarantee: {resource: {cpu: 60}}
    """


@pytest.mark.parametrize(
    ("capability", "expected"),
    [
        (30, "set spec.capability of eng to {cpu: 31, memory: 100Gi} or more (queues.yaml:5)"),
        (90, "set spec.guarantee of ops to {cpu: 59} or less (queues.yaml:11)"),
    ],
)
def test_volcano_manifests_are_answered_in_theirs(write, capability, expected):
    cluster = Cluster(write("queues.yaml", VOLCANO % capability))
    app = cluster.run("train", "alice", "eng", 50)
    (suggestion,), before = cluster.explain(app).suggestions, app.running

    assert str(suggestion.changes[0]) == expected
    cluster.apply(suggestion)
    assert app.running == before + 1


def lent_out(**settings):
    cluster = Cluster(hadoop_xml(HALVES | {"user-limit-factor": 2} | settings))
    cluster.run("hog", "bob", "ops", 100)
    return cluster, cluster.run("etl", "alice", "eng", 1)


def test_preemption_is_suggested_where_a_borrower_holds_its_capacity():
    cluster, app = lent_out()
    explanation = cluster.explain(app)

    assert "root.ops uses 50 GiB more than its capacity." in explanation.details
    assert "monitor.enable to true (add it to yarn-site.xml)" in str(explanation)
    cluster.apply(explanation.suggestions[0])
    cluster.wait(60)
    assert app.running == 1


def test_nothing_is_suggested_while_preemption_is_on_its_way():
    cluster, app = lent_out(**{"yarn.resourcemanager.scheduler.monitor.enable": "true"})
    explanation = cluster.explain(app)

    assert explanation.outlook.startswith("No change is needed: preemption makes room")
    assert not explanation.suggestions


def test_a_request_that_may_not_preempt_is_promised_nothing():
    policy = "yarn.resourcemanager.monitor.capacity.preemption.policy"
    settings = {"yarn.resourcemanager.scheduler.monitor.enable": "true", policy: "reclaim"}
    cluster, app = lent_out(**settings)
    app.requests[0].update(0)
    app.request(gib(1), may_preempt=False)

    assert cluster.explain(app).outlook == "No setting that was tried would start it now."


def test_a_borrower_that_is_exempt_from_preemption_is_named():
    settings = {"yarn.resourcemanager.scheduler.monitor.enable": "true"}
    cluster, app = lent_out(**settings, **{"root.ops.disable_preemption": "true"})

    assert changes(cluster.explain(app).suggestions[0]) == {"root.ops.disable_preemption": "false"}


def test_applications_that_do_not_wait_say_so():
    cluster = Cluster(hadoop_xml(HALVES))
    app = cluster.run("etl", "alice", "eng", 1)
    assert str(cluster.explain(app)) == "etl is not waiting: it has all that it asked for."
    app.request(gib(1))
    assert "it fits, and starts when room is next handed out" in str(cluster.explain(app))
    cluster.scheduler.finish_application(app)
    assert str(cluster.explain(app)) == "etl has ended."
    with pytest.raises(InvalidCall, match="not an application of this scheduler"):
        Cluster(cluster.source).explain(app)


def test_a_programs_own_ordering_policy_is_followed_in_the_copy():
    queues = {"eng": {"capacity": 50, "ordering-policy": "by-name"}, "ops": {"capacity": 50}}
    policies = {"by-name": lambda app: app.name}
    scheduler = CapacityScheduler({"queues": queues}, ordering_policies=policies)
    scheduler.add_node("n", gib(100, 100))
    _, app = (scheduler.submit_application(name=name, user="ann", queue="eng") for name in "za")
    for each in scheduler.applications:
        each.request(gib(1), 60)
    scheduler.schedule()

    assert scheduler.explain(app).suggestions[0].changes[0].value == "1.02"


def busy_cluster(seed):
    """Random limits and random work, with some of it ended so that the limits have moved."""
    dice = random.Random(seed)
    properties = split(a=20, b=50, c=30) | {"root.b.queues": "x,y"}
    properties |= {"root.b.x.capacity": 40, "root.b.y.capacity": 60}
    if dice.random() < 0.5:
        properties["resource-calculator"] = (
            "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
        )
    properties["root.b.maximum-capacity"] = dice.choice([55, 100])
    leaves = ["root.a", "root.b.x", "root.b.y", "root.c"]
    for leaf in leaves:
        for key, values in {
            "maximum-capacity": [60, 100],
            "user-limit-factor": [0.5, 1, 3],
            "minimum-user-limit-percent": [20, 50, 100],
            "maximum-am-resource-percent": [0.05, 0.1, 0.5],
            "max-parallel-apps": [2, 100, 100],
            "ordering-policy": ["fifo", "fair"],
        }.items():
            properties[f"{leaf}.{key}"] = dice.choice(values)
    cluster = Cluster(hadoop_xml(properties), 8, gib(16, 12))
    for number in range(dice.randint(3, 10)):
        tasks, size = dice.randint(1, 14), gib(dice.randint(1, 5), dice.randint(1, 3))
        options = {"am": dice.choice([None, gib(2), gib(4)])}
        options["min_member"] = tasks if dice.random() < 0.15 else 0
        cluster.run(f"app-{number}", dice.choice("uv"), dice.choice(leaves), tasks, size, **options)
        if dice.random() < 0.15:
            cluster.scheduler.finish_application(dice.choice(cluster.scheduler.applications))
            cluster.scheduler.schedule()
    return cluster


def totals(scheduler):
    return scheduler.queues(), [(app.used, app.reason) for app in scheduler.applications]


@pytest.mark.parametrize("seed", range(20))
def test_on_any_cluster_what_is_promised_happens(seed):
    cluster = busy_cluster(seed)
    scheduler, before = cluster.scheduler, totals(cluster.scheduler)
    for app in scheduler.applications:
        explanation = scheduler.explain(app)
        assert explanation.reason == app.reason
        for suggestion in explanation.suggestions:
            if suggestion.effect == "starts":
                twin = busy_cluster(seed)
                twin.apply(suggestion)
                assert twin.scheduler.application(app.name).running > app.running, explanation
    assert totals(scheduler) == before
    scheduler.validate()
