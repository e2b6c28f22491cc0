import gzip
from pathlib import Path

import pytest

from capsched import InputError, Resource
from capsched.simulation import load_workload
from capsched.simulation.workload import Recorded
from tests.simulation.readers.support import CLUSTER, jobs, skipped

SWF = """
; Version: 2.2
1 1000 0 60  4 -1 1024  4 -1 -1 1 7 2 -1 -1 1 -1 -1
2 1030 0 -1  4 -1   -1  4 -1 -1 0 7 2 -1 -1 1 -1 -1
3 1090 0 90 -1 -1   -1 40 -1 -1 1 8 2 -1  3 1 -1 -1
4 1100 0 90 65 -1   -1 65 -1 -1 1 8 2 -1  3 1 -1 -1
5 1200 0
"""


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


def swf(*runs):
    return "\n".join(
        f"{job} {submit} 0 {seconds} 4 -1 -1 4 -1 -1 {status} 7 1 -1 1 -1 -1 -1"
        for job, submit, seconds, status in runs
    )


@pytest.mark.parametrize(
    "runs",
    [
        [(1, 0, 100, 1), (1, 0, 60, 2), (1, -1, 40, 3)],
        [(1, 0, 60, 2), (1, 70, 40, 4), (1, 0, 100, 0)],
        [(1, 0, 50, 2), (1, -1, 10, 2), (1, -1, 40, 3)],
    ],
    ids=["summary first", "summary last", "only parts"],
)
def test_a_job_that_ran_in_parts_counts_once(read, runs):
    workload = read("log.swf", swf(runs[0], (2, 30, 5, 1), *runs[1:]))

    assert [(name, at, ran) for name, at, _, _, ran in jobs(workload)] == [
        ("1", 0, 100),
        ("2", 30, 5),
    ]
    assert skipped(workload) == {"a partial run of another job": 2}


def test_a_job_with_a_part_of_unknown_length_has_no_run_time(read):
    workload = read("log.swf", swf((1, 0, 60, 2), (1, -1, -1, 3), (2, 30, 5, 1)))
    assert skipped(workload) == {"no run time": 1, "a partial run of another job": 1}


def test_an_unreadable_estimate_is_an_error_only_if_it_was_asked_for(read):
    text = "user,queue,submit,duration,vcores,estimate\nann,unlimited,2024-03-01,1s,1,$12"
    workload = read("jobs.csv", text)

    assert [(job.queue, job.tasks[0].estimate) for job in workload.submissions] == [
        ("unlimited", None)
    ]
    assert "jobs.csv:2: such jobs run without an estimate" in str(workload.warnings[0])
    with pytest.raises(InputError, match="is not a time"):
        read("jobs.csv", text, "estimate=estimate")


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


def test_an_swf_log_has_its_date_and_its_waits(read):
    workload = read("log.swf", "; UnixStartTime: 1735689600\n" + SWF.replace("1090 0", "1090 25"))

    assert workload.epoch.isoformat() == "2025-01-01T00:16:40+00:00"
    assert [job.recorded for job in workload.submissions] == [
        Recorded(0, 0, 60),
        Recorded(25, 25, 115),
    ]
    assert read("log.swf", SWF).epoch is None


@pytest.mark.parametrize(
    ("cell", "unit", "date"),
    [
        ("2025-01-01T01:00+01:00", "", "2025-01-01T00:00:00+00:00"),
        ("1735689600000", ":ms", "2025-01-01T00:00:00+00:00"),
        ("86400", ":s", None),
        ("45658", ":d", None),
    ],
)
def test_a_table_has_a_date_if_its_times_are_dates(read, cell, unit, date):
    epoch = read("jobs.csv", f"at,duration,vcores\n{cell},1s,1", f"submit=at{unit}").epoch
    assert (epoch and epoch.isoformat()) == date


def test_a_table_records_a_wait_by_its_start_or_in_a_column(read):
    def waits(header, *cells):
        text = f"submit,duration,vcores,{header}" + "".join(f"\n2025-01-06,1m,1,{c}" for c in cells)
        return [job.recorded and job.recorded.wait for job in read("jobs.csv", text).submissions]

    assert waits("start", "2025-01-06T00:02", "2025-01-05", "soon") == [120, None, None]
    assert waits("wait", "2m", "") == [120, None]
