import pytest

from capsched import InputError, Resource
from tests.simulation.readers.support import jobs, skipped

AT = "2025-01-06T09:00:00"
GPU = "nvidia.com/gpu"


def export(header, *rows):
    """With a first column of submit times."""
    return "\n".join([f"Submit|{header}", *(f"{AT}|{row}" for row in rows)])


def users(workload):
    return {job.name: job.user for job in workload.submissions}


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


@pytest.mark.parametrize(
    ("header", "cells", "held"),
    [
        ("AllocTRES", "cpu=1,gres/gpu:a100=2", {"vcores": 1, GPU: 2}),
        ("AllocTRES", "cpu=1,gres/gpu:a100=2,gres/gpu:1g.5gb=1", {"vcores": 1, GPU: 3}),
        ("AllocTRES", "cpu=1,gres/gpu:a100=2,gres/gpu=3", {"vcores": 1, GPU: 3}),
        ("AllocTRES", "billing=9,cpu=1,gres/gpumem=8G", {"vcores": 1}),
        ("ReqMem|ReqCPUS|AllocTRES", "2G|1|cpu=16,mem=32G", {"vcores": 16, "memory": 32768}),
        ("ReqMem|ReqCPUS|AllocTRES", "2Gc|3|", {"vcores": 3, "memory": 6144}),
        ("ReqTRES|AllocTRES", "cpu=1,gres/gpu=1|cpu=2,gres/gpu=4", {"vcores": 2, GPU: 4}),
        ("ReqTRES", "cpu=2,mem=1.50G,gres/gpu=1", {"vcores": 2, "memory": 1536, GPU: 1}),
        ("AllocCPUS|ReqMem", "1|16?", {"vcores": 1}),
        ("AllocCPUS|ReqMem|ReqTRES", "1|0n|mem=8G", {"vcores": 1, "memory": 8192}),
    ],
)
def test_a_job_holds_what_it_got_or_else_what_it_asked_for(read, header, cells, held):
    workload = read("jobs.csv", export(f"JobID|Elapsed|{header}", f"1|00:01:00|{cells}"))
    assert jobs(workload) == [("1", 0, 1, Resource(held), 60)]


def test_a_generic_resource_that_no_node_has_is_named_once(read):
    rows = ["1|00:01|cpu=1,gres/fpga:x=1,gres/gpu=1", "2|00:01|cpu=1,gres/fpga=1"]
    warnings = read("jobs.csv", export("JobID|Elapsed|AllocTRES", *rows)).warnings
    assert [str(each) for each in warnings if each.code == "unknown-resource"] == [
        "jobs.csv:2: no node has a resource for gres/fpga, so jobs run without it"
    ]


@pytest.mark.parametrize(
    ("header", "cells"),
    [("NNodes|AllocCPUS", "3|0.046875K"), ("AllocTRES", "cpu=0.046875K,node=3")],
)
def test_counts_are_in_powers_of_two(read, header, cells):
    workload = read("jobs.csv", export(f"JobID|Elapsed|{header}", f"1|00:01:00|{cells}"))
    assert jobs(workload) == [("1", 0, 3, Resource(vcores=16), 60)]


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [("02:30", 150), ("02:30.5", 150.5), ("1-02:30", 86550), ("02:30:00", 9000)],
)
def test_hours_may_be_left_out(read, cell, seconds):
    workload = read("jobs.csv", export("JobID|NCPUS|Elapsed|Timelimit", f"1|1|{cell}|{cell}"))
    (tasks,) = workload.submissions[0].tasks
    assert (tasks.duration, tasks.estimate) == (seconds, seconds)


def test_only_in_sacct_are_two_figures_minutes_and_seconds(read):
    with pytest.raises(InputError, match="'02:30' is not a time"):
        read("jobs.csv", f"submit,elapsed,vcores\n{AT},02:30,1")


@pytest.mark.parametrize("columns", [(), ("user=Account",), ("name=JobName", "user=Account")])
@pytest.mark.parametrize("user", ["User", "Cluster"])
def test_steps_are_no_jobs_whichever_columns_are_read(read, columns, user):
    ids = ["3", "4_1", "5+0", "5+1"]
    steps = ["3.batch", "3.0", "3.0+1", "4_1.extern", "5+1.2", "3.interactive"]
    rows = [f"{job}|j{job}|lab|ann|00:01:00|1" for job in ids]
    rows += [f"{step}|sh|lab||00:01:00|1" for step in steps]
    header = f"JobID|JobName|Account|{user}|Elapsed|NCPUS"
    workload = read("jobs.csv", export(header, *rows), *columns)

    assert (workload.rows.used, skipped(workload)) == (4, {"a step of another job": 6})


def test_without_ids_a_step_is_a_row_without_a_user(read):
    workload = read("jobs.csv", export("User|Elapsed|AllocCPUS", "ann|00:01|1", "|00:01|1"))
    assert skipped(workload) == {"a step of another job": 1}


@pytest.mark.parametrize(
    ("column", "ended", "cell", "elapsed", "reason"),
    [
        ("State", "TIMEOUT", "RUNNING", "00:07:12", "not finished"),
        ("State", "CANCELLED by 7", "SUSPENDED", "00:07:12", "not finished"),
        ("End", AT, "Unknown", "00:07:12", "not finished"),
        ("State", "FAILED", "PENDING", "00:00:00", "never started"),
        ("State", "REQUEUED", "CANCELLED by 7", "00:00:00", "never started"),
        ("Start", AT, "None", "00:00:00", "never started"),
        ("AllocTRES", "cpu=1", "", "00:00:00", "never started"),
        ("State", "COMPLETED", "COMPLETED", "INVALID", "no run time"),
    ],
)
def test_only_a_job_that_ran_to_an_end_is_replayed(read, column, ended, cell, elapsed, reason):
    rows = f"1|00:01:00|1|{ended}", f"2|{elapsed}|1|{cell}"
    workload = read("jobs.csv", export(f"JobID|Elapsed|ReqCPUS|{column}", *rows))
    assert (list(users(workload)), skipped(workload)) == (["1"], {reason: 1})


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("JobName|User", "a|b|c|ann"),
        ("JobName|User|", "a|b|ann|"),
        ("Constraints|User|Reservation", "a|b|ann|"),
        ("JobName|Comment|User", "a|b|c|d|ann"),
        ("JobName|User", '"a|ann'),
    ],
)
def test_free_text_does_not_shift_the_row(read, header, cells):
    plain = "|".join("bo" if name == "User" else "" for name in header.split("|"))
    rows = f"1|00:01|1|{cells}", f"2|00:01|1|{plain}"
    workload = read("jobs.csv", export(f"JobID|Elapsed|NCPUS|{header}", *rows))
    assert users(workload) == {"1": "ann", "2": "bo"}


def test_a_bar_that_may_be_on_either_side_of_a_field_skips_the_row(read):
    rows = "1|00:01|1|unpack|tally|ann|", "2|00:01|1|plot|bo|"
    workload = read("jobs.csv", export("JobID|Elapsed|NCPUS|JobName|User|Comment", *rows))
    assert (users(workload), skipped(workload)) == (
        {"2": "bo"},
        {"a cell holds the separator '|'": 1},
    )


def test_a_bar_at_the_end_of_every_row_is_no_cell(read):
    workload = read("jobs.csv", export("JobID|Elapsed|NCPUS|JobName|User", "1|00:01|1|a|ann|"))
    assert users(workload) == {"1": "ann"}


def test_output_that_is_not_parsable_is_told_so(read):
    with pytest.raises(InputError, match="export with sacct --parsable2"):
        read("jobs.txt", "JobID      Elapsed\n------- ---------- \n1         00:01:00")


def test_a_job_arrives_when_it_becomes_eligible(read):
    text = export(
        "JobID|Eligible|Start|Elapsed|NCPUS",
        f"1|{AT}|2025-01-06T09:00:30|01:00|1",
        "2|2025-01-06T10:00:00|2025-01-06T10:02:00|01:00|1",
        "3|Unknown|2025-01-06T09:10:00|01:00|1",
        "4|2025-01-06T12:00:00|2025-01-06T11:00:00|01:00|1",
    )

    def arrivals(*columns):
        return {x.name: (x.at, x.recorded.wait) for x in read("x.csv", text, *columns).submissions}

    assert arrivals() == {"1": (0, 30), "2": (3600, 120), "3": (0, 600), "4": (7200, 0)}
    assert arrivals("submit=Submit")["2"] == (0, 3720)


def test_eligible_will_do_without_submit(read):
    assert jobs(read("x.csv", f"JobID|Eligible|Elapsed|NCPUS\n1|{AT}|01:00|1"))[0][:2] == ("1", 0)
