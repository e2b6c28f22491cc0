"""What YARN's users have reported in public, each reproduced, with its cause named."""

import pytest
from click.testing import CliRunner

from capsched.cli import main
from tests.diagnosis.scenario import DOMINANT, Cluster, changes, gib, hadoop_xml, split, surprises


def test_a_job_stops_at_90_percent_of_a_90_10_split():
    """github.com/microsoft/pai/issues/190"""
    file = hadoop_xml(split(default=90, small=10) | {"root.default.maximum-capacity": 100})
    cluster = Cluster(file)
    job = cluster.run("train", "alice", "default", 100)
    explanation = cluster.explain(job, whole=True)

    assert job.used.memory == 91 * 1024
    assert "90 GiB capacity × user-limit-factor 1" in str(explanation)
    assert changes(explanation.suggestions[0]) == {"root.default.user-limit-factor": "1.09"}
    assert "stops at 90% of the cluster" in surprises(file)["unreachable-maximum"].message
    cluster.run("second", "bob", "default", 100)
    assert cluster.scheduler.queue("root").used.memory == 100 * 1024


def test_the_second_application_is_stuck_in_accepted():
    """github.com/apache/spark/pull/56715: an AM of 2048 MB, and a limit of 1024."""
    file = hadoop_xml(split(default=100))
    cluster = Cluster(file, 1, gib(8, 8))
    first, second = (cluster.run(name, "ci", "default", am=gib(2)) for name in ("first", "second"))
    explanation = cluster.explain(second)

    assert first.activated
    assert explanation.reason.code == "queue-am-limit"
    assert "1 GiB = 8 GiB capacity × maximum-am-resource-percent 0.1" in str(explanation)
    assert "one application at a time" in surprises(file, gib(8, 8))["one-application"].message
    cluster.apply(explanation.suggestions[0])
    assert second.state == "running"


@pytest.mark.parametrize(("running", "waiting", "limit"), [(2, 1.5, 3), (2.5, 10, 11)])
def test_memory_blocks_an_am_though_the_message_shows_one_vcore(running, waiting, limit):
    """github.com/apache/kyuubi/issues/278 and microsoft/azure-tools-for-java/issues/2552"""
    sizes = {"yarn.scheduler.minimum-allocation-mb": 512}
    sizes["yarn.scheduler.maximum-allocation-mb"] = 16384
    cluster = Cluster(hadoop_xml(split(default=100) | sizes), 1, gib(limit * 10, 16))
    cluster.run("first", "ann", "default", am=gib(running))
    explanation = cluster.explain(cluster.run("second", "ann", "default", am=gib(waiting)))

    assert explanation.details[:2] == (
        f"AMs use  {running} GiB in 1 application",
        f"its AM   {waiting} GiB",
    )
    assert explanation.details[2].startswith(f"limit    {limit} GiB = ")
    assert "the vCores in YARN's own message decide nothing" in str(explanation)


def test_only_eight_applications_run_and_fifo_is_not_to_blame():
    """github.com/raster-foundry/raster-foundry/issues/1897, with EMR's AM limit of 0.5."""
    file = hadoop_xml({"maximum-am-resource-percent": 0.5} | split(default=100))
    cluster = Cluster(file, 4, gib(16, 8))
    apps = [cluster.run(f"job-{n}", "hadoop", "default", am=gib(4)) for n in range(9)]
    explanation = cluster.explain(apps[-1])

    assert "AMs use  32 GiB in 8 applications" in explanation.details
    assert "maximum-am-resource-percent (capacity-scheduler.xml:2)" in str(explanation)
    assert "fifo" not in str(explanation)
    assert list(changes(explanation.suggestions[0])) == ["root.default.maximum-am-resource-percent"]


def test_half_as_many_jobs_run_as_expected_because_each_has_an_am():
    """github.com/microsoft/pai/issues/2376: 4 GB jobs on two nodes of 46 GB."""
    file = hadoop_xml({"maximum-am-resource-percent": 1} | split(default=100))
    cluster = Cluster(file, 2, gib(46, 24))
    jobs = [cluster.run(f"job-{n}", "ann", "default", 1, gib(4), am=gib(4)) for n in range(12)]
    explanation = cluster.explain(jobs[-1])

    assert sum(job.running for job in jobs) == 11
    assert explanation.reason.code == "no-room"
    assert "AMs take 44 GiB of the 88 GiB in use." in str(explanation)


def test_jobs_hang_in_a_small_queue_because_ams_fill_the_user_limit():
    """github.com/hortonworks/data-tutorials/issues/814"""
    file = hadoop_xml({"maximum-am-resource-percent": 1} | split(small=20, default=80))
    cluster = Cluster(file, 1, gib(10, 8))
    job = cluster.run("query", "maria", "small", 2, am=gib(3))
    explanation = cluster.explain(job)

    assert job.running == 0
    assert "AMs take 3 GiB of the 3 GiB in use." in explanation.details
    assert changes(explanation.suggestions[0]) == {"root.small.user-limit-factor": "1.5"}
    cluster.apply(explanation.suggestions[0])
    assert job.running


def test_every_container_has_one_vcore():
    """github.com/TOSIT-IO/tdp-collection/issues/543"""
    properties = split(default=100) | {"yarn.scheduler.maximum-allocation-vcores": 8}
    file = hadoop_xml(properties)

    assert Cluster(file).run("job", "ann", "default", 1, gib(1, 4)).used.vcores == 1
    warning = surprises(file)["cores-ignored"]
    assert "DominantResourceCalculator" in warning.message
    assert warning.source.line == 4
    assert not surprises(hadoop_xml(properties | {"resource-calculator": DOMINANT}))


def test_the_am_limit_is_zero_because_no_node_has_registered():
    """github.com/OryxProject/oryx/issues/359"""
    cluster = Cluster(hadoop_xml(split(default=100)), 0)
    explanation = cluster.explain(cluster.run("oryx", "ann", "default", am=gib(1)))

    assert "the cluster has no nodes, so the AM limit is nothing" in explanation.summary
    assert not explanation.suggestions


def test_a_container_is_over_the_maximum_allocation_and_then_over_the_nodes(write):
    """github.com/citiususc/SparkBWA/issues/14: 1500 + 8704 MB, on nodes of 8192."""
    workload = """
        nodes: [{name: n, count: 4, resources: {memory: 8192, vcores: 8}}]
        applications: [{name: bwa, tasks: [{resources: {memory: 10204}}]}]
        """
    arguments = ["explain", hadoop_xml(split(default=100)), write("work.yaml", workload)]
    printed = CliRunner().invoke(main, arguments, catch_exceptions=False).stdout

    assert "over the maximum allocation of 8 GiB" in printed
    assert "set yarn.scheduler.maximum-allocation-mb to 10240 or more" in printed
    assert "not enough, since then no node is large enough for 10 GiB" in printed


@pytest.mark.parametrize(("of_root", "is_open"), [(None, True), ("", True), (" ", False)])
def test_a_leaf_acl_is_ignored_until_roots_is_one_space(of_root, is_open):
    """lecluster.delaurent.com/tag/acl"""
    properties = split(default=100) | {"root.default.acl_submit_applications": "alice"}
    if of_root is not None:
        properties["root.acl_submit_applications"] = of_root
        properties["root.acl_administer_queue"] = of_root
    file = hadoop_xml(properties | {"yarn.acl.enable": "true"})

    assert ("open-acl" in surprises(file)) == is_open
    if is_open:
        assert Cluster(file).run("job", "mallory", "default", 1).running
        assert "set that to one space" in surprises(file)["open-acl"].message


def test_one_users_jobs_do_not_share_equally_without_fair_ordering():
    """Cloudera's "Set user limits within a queue" says that they do."""
    file = hadoop_xml(split(default=100) | {"root.default.minimum-user-limit-percent": 25})
    cluster = Cluster(file)
    first, second = (cluster.run(name, "ann", "default", 130) for name in ("first", "second"))
    explanation = cluster.explain(second)

    assert second.running == 0
    assert "first is ahead of it (ordering-policy fifo)" in str(explanation)
    assert explanation.outlook == "Its turn comes after the end of 31 of its queue's tasks."
    assert changes(explanation.suggestions[0]) == {"root.default.ordering-policy": "fair"}
    cluster.apply(explanation.suggestions[0])
    cluster.scheduler.release(first.containers[0])
    assert [each.application for each in cluster.scheduler.schedule()] == [second]


def test_preemption_does_not_rebalance_queues_that_have_their_capacity():
    """YARN-8379: capacities of 30, 30 and 40, and a use of 30, 70 and 0."""
    limits = {"user-limit-factor": 10, "yarn.resourcemanager.scheduler.monitor.enable": "true"}
    cluster = Cluster(hadoop_xml(split(a=30, b=30, c=40) | limits))
    cluster.run("b", "bob", "b", 70)
    job = cluster.run("a", "ann", "a", 70)
    cluster.wait(600)
    (suggestion,) = cluster.explain(job).suggestions

    assert job.running == 30
    assert suggestion.effect == "starts-by-preemption"
    assert suggestion.changes[0].setting.endswith("balance-queue-after-satisfied.enabled")
    assert suggestion.changes[1].setting.endswith("satisfied.max-wait-before-kill")
    cluster.apply(suggestion)
    cluster.wait(600)
    assert job.running > 30


def test_one_percent_of_48_vcores_is_none():
    """github.com/apache/hadoop/pull/4110"""
    file = hadoop_xml(split(tiny=1, default=99) | {"resource-calculator": DOMINANT})

    assert Cluster(file, 1, gib(192, 48)).scheduler.queue("tiny").capacity.vcores == 0
    warning = surprises(file, gib(192, 48))["rounds-to-nothing"]
    assert "root.tiny, 1% of 48 vcores, is nothing" in warning.message


def test_users_whose_applications_all_wait_starve_others_only_by_the_old_rule():
    """YARN-4606, fixed in Hadoop 3."""

    def work_of_the_one_who_runs(rule):
        settings = {"user-limit-rule": rule, "root.default.minimum-user-limit-percent": 10}
        cluster = Cluster(hadoop_xml(split(default=100) | settings))
        job = cluster.run("runs", "ann", "default", am=gib(8))
        for user in ("bob", "cat", "dan"):
            cluster.run(user, user, "default", am=gib(8))
        job.request(gib(1), 80)
        cluster.scheduler.schedule()
        return cluster.explain(job)

    assert "a share among 4 users" in str(work_of_the_one_who_runs("hadoop-2"))
    assert work_of_the_one_who_runs("hadoop-3").reason is None
