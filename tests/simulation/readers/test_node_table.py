import pytest

from capsched import InputError, Resource
from capsched.simulation import Node, load_nodes

SIZE = Resource(cpu=8, memory="32Gi")


@pytest.fixture
def read(write):
    return lambda text: load_nodes(write("nodes.csv", text))


def test_each_row_is_a_node_or_a_kind_of_node(read):
    cluster = read(
        """
        name,count,cpu,memory,nvidia.com/gpu,model,pool,rack,partition,label:generation
        gpu,2,8,32Gi,4,4090,train,r1,,5
        spare,,7500m,0.5T,,,,,night,
        """
    )
    gpus = SIZE + Resource({"nvidia.com/gpu": 4})
    labels = {"model": "4090", "pool": "train", "generation": "5"}
    assert cluster.nodes == (
        Node("gpu-1", gpus, "/r1", labels=labels),
        Node("gpu-2", gpus, "/r1", labels=labels),
        Node("spare", Resource(cpu=7.5, memory="512Gi"), partition="night"),
    )
    assert not cluster.warnings


@pytest.mark.parametrize(
    "text",
    [
        "sn,cpu_milli,memory_mib\nn,8000,32768\n",
        "Our nodes\n\nHost;CPUs;Memory (GB)\r\nn;8;32,0\r\n",
        '\ufeff"NAME"\t"CORES"\t"MEM"\n# spare\t1\t1G\n"n"\t"8"\t"32 GB"\n\t\t\n',
        "ram_gib,vcores,node,\n32,8.0,n,\nram_gib,vcores,node,\n",
    ],
)
def test_a_table_may_be_written_in_many_ways(read, text):
    assert read(text).nodes == (Node("n", SIZE),)


def test_a_prefix_keeps_a_name_as_it_is_written(read):
    (node,) = read("cpu,GPU,resource:hugepages-2Mi,label:Rack\n1,2,4Mi,7\n").nodes
    assert node.resource == Resource({"hugepages-2Mi": 4 * 2**20}, cpu=1, gpu=2)
    assert (node.name, node.labels) == ("node1", {"Rack": "7"})


def test_no_row_is_left_out_in_silence(read):
    cluster = read("early,8,32G\nname,cpu,memory\nn,8,32G\nTotal,8,32G\n")
    assert cluster.nodes == (Node("n", SIZE),)
    assert [(each.source.line, each.code) for each in cluster.warnings] == [
        (1, "skipped-row"),
        (4, "skipped-row"),
    ]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("name,cpu,memory\na,8,512\n", 2, "512 has no unit; head the column memory_mib"),
        ("name,cpu,memory_gb\na,8,1\nb,,1\n", 3, "a node needs vcores"),
        ("name,cpu\na,eight\n", 2, "'eight' is not an amount"),
        ("name,cpu\na,1\n,1\n", 3, "a node needs name"),
        ("name,cpu\na,-1\n", 2, "is negative"),
        ("name;cpu;memory_mb\na;1;32.768\n", 2, "may mark decimals or thousands"),
        ("name,cpu,gpu\na,1,8\nb,1,B\nc,1,8\n", 3, "column gpu has 'B' here but '8' on line 2"),
        ("name,cpu,gpu\na,1,0.5\n", 2, "is not a whole number"),
        ("name,cpu\na,1\na,2\n", 3, "there is already a node named a"),
        ("name,cpu,cores\na,1,1\n", 1, "the columns cpu and cores both give vcores"),
        ("name,cpu,model\na,1,A100,80G\n", 2, "has 4 cells but the header has 3"),
        ("name,cpu,gpu\na,1\n", 2, "has 2 cells but the header has 3"),
        ('name,cpu\n"a,1\nb,2\n', 2, "a quote is not closed"),
        ("name,cpu\n", 1, "has a header but no nodes"),
        ("NAME   STATUS   ROLES\nn      Ready    <none>\n", 1, "needs -o json or -o yaml"),
        ("name,count,cpu\na,60000,1\nb,60000,1\n", 3, "the limit of 100,000"),
        ("cpu" + ",x" * 100 + "\n", 1, "the limit of 100 columns"),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, line, cause):
    with pytest.raises(InputError) as refused:
        read(text)
    (problem,) = refused.value.problems
    assert (problem.source.file, problem.source.line) == ("nodes.csv", line)
    assert cause in problem.message


def test_alibabas_gpu_nodes(shared_data):
    cluster = load_nodes(shared_data / "traces/openb/openb_node_list_gpu_node.csv")
    size = Resource(cpu=64, memory="256Gi", gpu=2)
    assert cluster.nodes[0] == Node("openb-node-0000", size, labels={"model": "P100"})
    assert (len(cluster.nodes), sum(node.resource["gpu"] for node in cluster.nodes)) == (1213, 6212)
