import pytest

from capsched import InputError, Resource
from capsched.simulation import Node, Submission, TaskGroup, load_nodes, load_workload
from capsched.simulation.workload import AddNode, RelabelNode, RemoveNode, ResizeNode

ONE_JOB = """
nodes: [{name: n, count: 2, resources: {memory: 8Gi}}]
applications: [{name: job, submit: 5, tasks: [{resources: {memory: 1Gi}}]}]
"""


@pytest.fixture
def read(write):
    return lambda text: load_workload(write("w.yaml", text))


@pytest.fixture
def errors(read):
    def errors(text):
        with pytest.raises(InputError) as refusal:
            read(text)
        return [str(problem) for problem in refusal.value.problems]

    return errors


def test_nodes_applications_and_events_make_one_timeline(read):
    workload = read("""
        nodes:
          - {name: gpu, count: 2, rack: r1, resources: {memory: 512, cpu: 500m, nvidia.com/gpu: 8}}
        applications:
          - name: train
            user: alice
            groups: [ml]
            queue: etl
            submit: 90s
            am: {memory: 2Gi}
            min-member: 8
            tasks: [{count: 8, resources: {nvidia.com/gpu: 1}, duration: 2h, estimate: 3h}]
        events:
          - {at: 2h, node: gpu-2, remove: true}
          - {at: 1m, node: gpu-1, resources: {memory: 1Gi}}
    """)

    size = Resource({"nvidia.com/gpu": 8}, memory=512, vcores=0.5)
    assert workload.nodes == (Node("gpu-1", size, "/r1"), Node("gpu-2", size, "/r1"))
    assert workload.timeline == (
        ResizeNode(60, "gpu-1", Resource(memory=1024)),
        Submission(
            "train",
            (TaskGroup(Resource({"nvidia.com/gpu": 1}), count=8, duration=7200, estimate=10800),),
            at=90,
            user="alice",
            groups=("ml",),
            queue="etl",
            am=Resource(memory=2048),
            min_member=8,
        ),
        RemoveNode(7200, "gpu-2"),
    )


def test_memory_may_be_written_as_for_spark(read):
    assert read(ONE_JOB.replace("8Gi", "24g")).nodes[0].resource.memory == 24576


def test_names_that_look_like_other_types_stay_as_written(read):
    workload = read("""
        nodes: []
        applications: [{name: 007, user: no, queue: 1.10, am: {memory: 1Gi}}]
    """)
    (job,) = workload.submissions
    assert (job.name, job.user, job.queue) == ("007", "no", "1.10")


def test_the_file_orders_what_happens_at_one_instant(read):
    event = "events: [{at: 5, node: n-1, remove: true}]\n"
    assert [type(each) for each in read(ONE_JOB + event).timeline] == [Submission, RemoveNode]
    assert [type(each) for each in read(event + ONE_JOB).timeline] == [RemoveNode, Submission]


def test_a_removed_node_comes_back_with_new_resources(read):
    workload = read(
        ONE_JOB
        + "events: [{at: 9, node: n-1, resources: {memory: 1Gi}}, {at: 8, node: n-1, remove: yes}]"
    )
    assert workload.timeline[-1] == AddNode(9, Node("n-1", Resource(memory=1024)))


def test_labels_selectors_and_topology_keep_their_values_as_written(read):
    workload = read("""
        nodes: [{name: n, resources: {cpu: 1}, labels: {cuda: 12.10, spot: no, worker: ""}}]
        applications:
          - {together: zone, tasks: [{resources: {}, selector: {cuda: [12.10, 13], spot: no}}]}
          - {prefer-together: rack, am: {cpu: 1}}
    """)
    strict, loose = workload.submissions
    assert workload.nodes[0].labels == {"cuda": "12.10", "spot": "no", "worker": ""}
    assert strict.tasks[0].selector == {"cuda": ("12.10", "13"), "spot": ("no",)}
    assert (strict.together, loose.prefer_together) == ("zone", "rack")


def test_a_node_comes_back_with_its_latest_labels(read):
    workload = read(
        ONE_JOB
        + "events: [{at: 7, node: n-1, labels: {model: t4}}, {at: 8, node: n-1, remove: true},"
        + "{at: 9, node: n-1, resources: {cpu: 1}}, {at: 10, node: n-1, labels: {}}]"
    )
    assert workload.timeline[1:] == (
        RelabelNode(7, "n-1", {"model": "t4"}),
        RemoveNode(8, "n-1"),
        AddNode(9, Node("n-1", Resource(cpu=1), labels={"model": "t4"})),
        RelabelNode(10, "n-1", {}),
    )


def test_faults_in_labels_selectors_and_topology(errors):
    assert errors("""
        nodes:
          - {name: a, resources: {}, labels: [h100]}
          - {name: b, resources: {}, labels: {model: }}
        applications:
          - {together: rack, prefer-together: zone, am: {cpu: 1}}
          - tasks: [{resources: {}, selector: {model: []}}]
          - tasks: [{resources: {}, selector: {model: {not: t4}}}]
        events:
          - {at: 1, node: a, remove: true}
          - {at: 2, node: a, labels: {}}
    """) == [
        "w.yaml:2: labels must be a mapping of keys to values, not a list",
        "w.yaml:3: labels: model needs a value; '' is an empty one",
        "w.yaml:5: give either together or prefer-together",
        "w.yaml:6: model: an empty list matches no node",
        "w.yaml:7: model: must be text, not a mapping",
        "w.yaml:10: a has been removed; give resources to bring it back",
    ]


def test_every_error_is_reported_with_its_line(errors):
    assert errors("""
        nodes:
          - {name: n, resources: {memory: lots}}
        applications:
          - name: job
            submit: soon
            tasks:
              - {count: 1.5, resources: {memory: 1Gi}}
              - {resource: {memory: 1Gi}}
          - {name: job, am: 2Gi}
    """) == [
        "w.yaml:2: memory: 'lots' is not an amount; write it as in 2048 (MB) or 2Gi",
        "w.yaml:5: submit: 'soon' is not a time; write it as in 90 (seconds), 5m or 1h30m",
        "w.yaml:7: count: must be a whole number from 0 to 10,000,000, not '1.5'",
        "w.yaml:8: a task needs resources",
        "w.yaml:8: a task has no key 'resource'; did you mean resources?",
        "w.yaml:9: am must be a mapping of keys to values, not '2Gi'",
        "w.yaml:9: the name job is taken, at w.yaml:4",
    ]


@pytest.mark.parametrize(
    ("event", "error"),
    [
        ("{at: 9, node: n-3, remove: true}", "there is no node n-3 at 9s; did you mean n-2?"),
        (
            "{at: 9, node: n-1}",
            "an event on a node needs either resources or labels, or remove: true",
        ),
        ("{at: 9, node: n-1, add: true, resources: {}}", "there is already a node named n-1"),
        ("{at: 9, application: jb, kill: true}", "there is no application jb; did you mean job?"),
        ("{at: 1, application: job, kill: true}", "job is not submitted until 5s"),
        ("{node: n-1, remove: true}", "an event needs at"),
    ],
)
def test_an_impossible_event_is_refused_before_the_run(errors, event, error):
    assert errors(f"{ONE_JOB}events: [{event}]") == [f"w.yaml:3: {error}"]


def test_a_gang_needs_as_many_tasks_as_its_minimum(errors):
    assert errors(ONE_JOB.replace("submit: 5", "min-member: 2")) == [
        "w.yaml:2: min-member: 2 is more than the application's 1 tasks"
    ]


def test_a_huge_count_is_refused_before_anything_is_built(errors):
    (error,) = errors(ONE_JOB.replace("count: 2", "count: 1e12"))
    assert "from 0 to 100,000" in error


def test_an_unknown_key_is_a_warning(read):
    (warning,) = read(ONE_JOB.replace("submit", "sumbit")).warnings
    assert str(warning) == "w.yaml:2: an application has no key 'sumbit'; did you mean submit?"


def test_a_nodes_file_replaces_the_workloads_nodes(write):
    cluster = load_nodes(write("nodes.yaml", "nodes: [{name: big, resources: {memory: 1Ti}}]"))
    workload = load_workload(write("w.yaml", ONE_JOB), cluster)
    assert [node.name for node in workload.nodes] == ["big"]
