import gzip
import json
from pathlib import Path

import pytest

from capsched import InputError, Resource
from capsched.simulation import Cluster, Node, load_workload
from capsched.simulation.readers.columns import parse_columns

NODE = Resource({"nvidia.com/gpu": 4}, memory="64Gi", vcores=16)
CLUSTER = Cluster(tuple(Node(f"n{number}", NODE) for number in range(4)))

SWF = """
; Version: 2.2
1 1000 0 60  4 -1 1024  4 -1 -1 1 7 2 -1 -1 1 -1 -1
2 1030 0 -1  4 -1   -1  4 -1 -1 0 7 2 -1 -1 1 -1 -1
3 1090 0 90 -1 -1   -1 40 -1 -1 1 8 2 -1  3 1 -1 -1
4 1100 0 90 65 -1   -1 65 -1 -1 1 8 2 -1  3 1 -1 -1
5 1200 0
"""


@pytest.fixture
def read(write):
    def read(name, text, *columns, **options):
        return load_workload(write(name, text), CLUSTER, columns=parse_columns(columns), **options)

    return read


def jobs(workload):
    """Each job's name, submit time, number of tasks, their size and their duration."""
    return [
        (job.name, job.at, tasks.count, tasks.resource, tasks.duration)
        for job in workload.submissions
        for tasks in job.tasks
    ]


def skipped(workload):
    return {rows.reason: rows.count for rows in workload.rows.skipped}


def test_every_swf_row_is_used_or_skipped_with_a_reason(read):
    workload = read("log.swf", SWF)

    assert jobs(workload) == [
        ("1", 0, 1, Resource(memory=4, vcores=4), 60),
        ("3", 90, 3, Resource(vcores=14), 90),
    ]
    assert [(job.user, job.queue) for job in workload.submissions] == [("7", None), ("8", "3")]
    assert workload.rows.total == 5
    assert skipped(workload) == {
        "no run time": 1,
        "needs more vcores than the cluster has": 1,
        "fewer than 18 fields": 1,
    }


def test_an_estimate_is_the_requested_time_or_the_time_limit(read):
    def estimates(*arguments):
        return [job.tasks[0].estimate for job in read(*arguments).submissions]

    def table(header, *cells):
        return f"Submit|Elapsed|NCPUS|{header}" + "".join(f"\n2024-03-01|1s|1|{c}" for c in cells)

    assert estimates("log.swf", SWF.replace("1024  4 -1", "1024  4 600")) == [600, None]
    limits = table("Timelimit", "1-02:00:00", "UNLIMITED", "Partition_Limit", "00:00:00")
    assert estimates("jobs.csv", limits) == [93600, None, None, None]
    assert estimates("jobs.csv", table("TimelimitRaw", "90")) == [5400]
    assert estimates("jobs.csv", table("asked", "2"), "estimate=asked:h") == [7200]


def test_only_a_job_wider_than_a_node_is_a_gang(read):
    assert [job.min_member for job in read("log.swf", SWF).submissions] == [0, 3]


def test_jobs_are_also_split_to_fit_the_maximum_allocation(read):
    workload = read("log.swf", SWF, maximum_allocation={"vcores": 2000})
    assert [job.min_member for job in workload.submissions] == [2, 20]


def test_a_gzipped_log_reads_the_same(read):
    plain = read("log.swf", SWF)
    Path("log.swf.gz").write_bytes(gzip.compress(SWF.encode()))
    assert load_workload("log.swf.gz", CLUSTER).timeline == plain.timeline

    Path("cut.swf.gz").write_bytes(gzip.compress(SWF.encode())[:-9])
    with pytest.raises(InputError, match="cannot be unpacked"):
        load_workload("cut.swf.gz", CLUSTER)


def test_a_history_needs_nodes(write):
    with pytest.raises(InputError, match="give them with --nodes"):
        load_workload(write("log.swf", SWF))


def test_sacct_needs_no_options(read):
    workload = read(
        "sacct.csv",
        """
        JobID|User|Partition|Submit|Start|Elapsed|NNodes|ReqMem|AllocTRES
        11|ann|gpu|2024-03-01T09:00:00|2024-03-01T09:05:00|1-00:00:00|2|2Gn|cpu=8,gres/gpu=2
        11.batch|||2024-03-01T09:05:00|2024-03-01T09:05:00|1-00:00:00|1||cpu=4
        12|bob|cpu|2024-03-01T09:01:00|2024-03-01T09:01:00|00:10:00|1|500Mc|cpu=4
        13|bob|cpu|2024-03-01T09:02:00|Unknown|00:00:00|1|1G|
        """,
    )
    assert jobs(workload) == [
        ("11", 0, 2, Resource({"nvidia.com/gpu": 1}, memory="2Gi", vcores=4), 86400),
        ("12", 60, 1, Resource(memory=2000, vcores=4), 600),
    ]
    assert skipped(workload) == {"a step of another job": 1, "never started": 1}


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_spreadsheet_is_read_by_the_columns_and_units_given(read, separator):
    text = """
        Jobs in March

        Ticket,Queued,Minutes,GPUs,
        a,01/03/2024 09:00,1.5,8,
        ,,,,
        a,02/03/2024 09:00,2,1,
        Total,,3.5,9,
    """
    columns = "name=ticket", "submit=Queued:%d/%m/%Y %H:%M", "duration=3:min", "nvidia.com/gpu=GPUs"
    workload = read("jobs.csv", text.replace(",", separator), *columns)

    assert jobs(workload) == [
        ("a", 0, 2, Resource({"nvidia.com/gpu": 4}), 90),
        ("a@6", 86400, 1, Resource({"nvidia.com/gpu": 1}), 120),
    ]
    assert skipped(workload) == {"a row of totals": 1}


def test_a_comma_that_cannot_group_thousands_marks_decimals(read):
    text = "name;submit;duration;memory\n1,5;45352,25;90,5;0,125"
    workload = read("jobs.csv", text, "submit=2:d", "duration=3:min", "memory=4:GB")
    assert jobs(workload) == [("1,5", 0, 1, Resource(memory=128), 5430)]


@pytest.mark.parametrize(
    ("row", "error"),
    [
        ("45352.375;1h;1;1G", ":d for a spreadsheet's serial dates"),
        ("45352.375;1h;1;1G", "45352.375 has no unit; name it as in --column submit=submit:s"),
        ("01/02/2024;1h;1;1G", "'01/02/2024' is not a plain number or a date like"),
        ("2024-03-01;1:30;1;1G", "'1:30' is not a time"),
        ("2024-03-01;1h;1,500;1G", "a comma in 1,500 may mark decimals or thousands"),
        ("2024-03-01;1h;1.024;1G", "the point in 1.024 may mark decimals or thousands"),
        ("2024-03-01;1h;1;512", "512 has no unit"),
        ("2024-03-01;1h;1;1G;?", "has 5 cells but the header has 4"),
    ],
)
def test_an_ambiguous_cell_is_an_error_and_never_a_guess(read, row, error):
    with pytest.raises(InputError, match=rf"jobs\.csv:2: .*{error}"):
        read("jobs.csv", f"submit;duration;vcores;memory\n{row}")


def test_missing_columns_are_named_beside_those_that_exist(read):
    with pytest.raises(InputError) as refusal:
        read("jobs.csv", "queued,cores\n1,1", "submit=queud:s", "cpu=cores")
    assert [problem.message for problem in refusal.value.problems] == [
        "there is no column 'queud'; did you mean queued?",
        "name the column of run times: --column duration=HEADER[:UNIT]",
        "the columns are queued, cores",
    ]


def test_a_resource_managers_application_becomes_an_am_and_tasks_at_its_mean_use(read):
    finished = {
        "id": "application_1",
        "user": "ann",
        "queue": "root.etl",
        "startedTime": 1_700_000_000_000,
        "launchTime": 1_700_000_020_000,
        "finishedTime": 1_700_000_120_000,
        "memorySeconds": 5 * 2048 * 100,
        "vcoreSeconds": 5 * 100,
    }
    running = {**finished, "id": "application_2", "finishedTime": 0}
    workload = read("apps.json", json.dumps({"apps": {"app": [finished, running]}}))

    container = Resource(memory="2Gi", vcores=1)
    assert jobs(workload) == [("application_1", 0, 4, container, 100)]
    assert [(job.am, job.min_member) for job in workload.submissions] == [(container, 0)]
    assert skipped(workload) == {"not finished": 1}
