import csv
import io

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from capsched import InputError, Resource
from tests.simulation.readers.support import jobs, skipped

HEADER = "name,submit,duration,vcores,note\n"
NUMBERED = "name=1", "submit=2:s", "duration=3:s", "vcores=4"


def names(workload):
    return [job.name for job in workload.submissions]


def noted(*notes):
    return HEADER + "\n".join(
        f"{n},2025-01-06,60s,1,{note}" for n, note in zip("abc", notes, strict=True)
    )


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


@pytest.mark.parametrize(
    "notes",
    [('"big', "x", "y"), ('"big', "x", 'a 5" disk'), ('"big', "x", 'y"'), ("x", "y", '"cut off')],
    ids=["never closed", "closed inside a cell", "closed as CSV would", "in the last row"],
)
def test_a_stray_quote_swallows_no_row(read, notes):
    workload = read("jobs.csv", noted(*notes))

    assert names(workload) == ["a", "b", "c"]
    assert [warning.code for warning in workload.warnings].count("stray-quote") == 1


def test_a_stray_quote_far_from_the_end_is_no_different(read):
    rows = (f"j{number},2025-01-06,60s,1,{'x' * 200}" for number in range(1000))
    assert read("jobs.csv", "\n".join([noted('"big', "", ""), *rows])).rows.used == 1003


def test_a_quoted_cell_may_span_lines(read):
    workload = read("jobs.csv", noted('"one\n\n# two, ""and"", three, four, five, six"', "", ""))
    assert (names(workload), workload.rows.total) == (["a", "b", "c"], 3)


def test_comments_among_the_rows_and_jobs_above_the_header_are_counted(read):
    row = ",2025-01-06,60s,1,\n"
    text = f'# from,"the log\nearly{row}{HEADER}# 2 rerun{row}"# 3 rerun"{row}#4{row}'
    workload = read("jobs.csv", text)

    assert names(workload) == ["# 3 rerun", "#4"]
    assert skipped(workload) == {"above the header": 1, "a comment": 1}


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("top", ["", "id,at,ran,cpus\n", "Jobs\n,times,,\nid,at,ran,cpus\n"])
def test_columns_go_by_number_with_or_without_a_header(read, separator, top):
    text = f"{top}cpu,100,3,2\nuser,130,60,8".replace(",", separator)
    workload = read("jobs.csv", text, *NUMBERED)

    assert jobs(workload) == [
        ("cpu", 0, 1, Resource(vcores=2), 3),
        ("user", 30, 1, Resource(vcores=8), 60),
    ]
    assert workload.rows.total == 2


def test_a_first_row_that_cannot_be_used_is_no_header(read):
    assert skipped(read("jobs.csv", "a,,60,2\nb,100,60,8", *NUMBERED)) == {"no submit time": 1}


def test_the_commas_of_a_node_list_do_not_decide_the_separator(read):
    workload = read("jobs.csv", "a|100|60|2|n[1,3,5,7,9,11]\nb|130|60|8|n[2,4,6,8,10]", *NUMBERED)
    assert [(name, size.vcores) for name, _, _, size, _ in jobs(workload)] == [("a", 2), ("b", 8)]


def test_a_header_of_numbers_is_still_a_header(read):
    columns = "name=0", "submit=1:s", "duration=2:s", "vcores=3"
    assert jobs(read("jobs.csv", "0,1,2,3\na,9,60,2", *columns)) == [
        ("a", 0, 1, Resource(vcores=2), 60)
    ]


def test_an_empty_cell_too_many_is_refused_only_where_it_may_be_a_shift(read):
    assert read("jobs.csv", noted("x,", "y", "z")).rows.used == 3
    with pytest.raises(InputError, match="csv:2: has 6 cells but the header has 5"):
        read("jobs.csv", noted("x,", "", "z"))


@pytest.mark.parametrize(
    ("header", "cell", "option"),
    [
        ("Ran (h:mm:ss)", "0:02:00", "duration=Ran (h:mm:ss)"),
        ("h:m:s", "0:02:00", "duration=h:m:s"),
        ("time: run", "2", "duration=time: run:min"),
    ],
)
def test_a_header_may_have_a_colon(read, header, cell, option):
    text = f"At (d hh:mm),{header},vcores\n6 09:00,{cell},1"
    workload = read("jobs.csv", text, "submit=At (d hh:mm):%d %H:%M", option)
    assert workload.submissions[0].tasks[0].duration == 120


def test_a_misspelt_unit_is_named(read):
    with pytest.raises(InputError, match="'minutes' is not a unit of duration"):
        read("jobs.csv", noted("", "", ""), "duration=duration:minutes")


@pytest.mark.parametrize("cell", ["24g", "24G", "24 gb", "24GiB", "24576m", "12gc", "25165824kb"])
def test_memory_is_read_in_either_case(read, cell):
    workload = read("jobs.csv", f"submit,duration,vcores,memory\n2025-01-06,1s,2,{cell}")
    assert workload.submissions[0].tasks[0].resource.memory == 24576


ROWS = st.lists(
    st.tuples(
        st.sampled_from(["j", "#j", "# j", '"j']),
        st.sampled_from(["100", "100", "-1"]),
        st.sampled_from(["60", "60", ""]),
        st.sampled_from(["2", "2", "999"]),
        st.text("ab1 \"'#,;|\t\n", max_size=6),
    ),
    max_size=8,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@example([('"j', "100", "60", "2", '"')], ",", False, False)
@given(ROWS, st.sampled_from(",;\t|"), st.booleans(), st.booleans())
def test_rows_in_are_rows_used_plus_rows_skipped(read, rows, separator, has_header, is_quoted):
    """As a spreadsheet writes them, or as a script does that only keeps separators out of cells."""
    rows = [("j", "100", "60", "2", ""), *rows]
    rows = [(f"{name}{number}", *cells) for number, (name, *cells) in enumerate(rows)]
    lines = [HEADER.strip().split(",")] * has_header + rows
    text = io.StringIO()
    if is_quoted:
        csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(lines)
    else:
        for line in lines:
            cells = (cell.replace(separator, "").replace("\n", "") for cell in line)
            print(*cells, sep=separator, file=text)
    columns = ("submit=submit:s", "duration=duration:s") if has_header else NUMBERED
    workload = read("jobs.csv", text.getvalue(), *columns)

    assert workload.rows.total == len(rows)
    good = {
        name
        for name, *figures, _ in rows
        if figures == ["100", "60", "2"] and (is_quoted or not name.startswith("# "))
    }
    assert {name.strip('"') for name in names(workload)} == {name.strip('"') for name in good}
