"""What the page opens with, and the data in it. `test_report_in_browser.py` tests all the rest."""

import base64
import json
import sys
import zlib
from pathlib import Path

import pytest
from lxml import html

from tests.cli.pages import RECLAIM, contest, five_weeks


def page_of(capsched, *arguments, status=0):
    if arguments[0] == "compare" and "--repeats" not in arguments:
        arguments += "--repeats", "0"
    done = capsched(*arguments, "--report", "report.html")
    assert done.exit_code == status, done.output
    return html.fromstring(Path("report.html").read_bytes())


def words(element):
    return " ".join(element.text_content().split())


def answer(page):
    return words(page.get_element_by_id("answer"))


def data(page):
    return json.loads(zlib.decompress(base64.b64decode(page.get_element_by_id("data").text)))


def test_the_answer_names_the_worst_week_and_whose_it_was(capsched, write):
    page = page_of(capsched, "simulate", *five_weeks(write), *RECLAIM)

    assert "The longest was 1d1h: application sweep39, of user cy in root.dev." in answer(page)
    assert "The worst week began on Mon 18 Mar 2024." in answer(page)
    assert answer(page).endswith("100% of that was by user cy in root.dev.")
    assert all(page.get_element_by_id(link[1:]) is not None for link in page.xpath("//nav/a/@href"))


def test_without_dates_a_period_is_a_time_of_the_run(capsched):
    page = page_of(capsched, "simulate", "queues.yaml", "work.yaml", "--until", "3h")
    assert "The worst hour began at 0s. It had 33% of all waiting" in answer(page)
    assert "For 100% of all waiting, the user had their share of the queue" in answer(page)


def lead(page, title):
    (table,) = page.xpath(f"//header/h2[.='{title}']/following-sibling::table[1]")
    return [[words(cell) for cell in row] for row in table.xpath("tbody/tr")]


def test_a_comparison_leads_with_what_exceeds_the_noise(capsched, write):
    page = page_of(capsched, "compare", *contest(write), "--repeats", "3", "--jobs", "1")

    opening = "Beyond the noise: both gains and losses for root.b; worse for root.a."
    assert answer(page).startswith(opening)
    assert lead(page, "Beyond the noise")[0][-1] == "loses"
    assert ["preemption", "none", "reclaim"] in lead(page, "What differs")


def test_a_missed_goal_comes_first(capsched, write):
    old, _, work, *_ = contest(write)
    page = page_of(capsched, "simulate", old, work, "--goal", "all:longest-wait<=1m", status=3)
    assert answer(page).startswith("Not met: all:longest-wait<=1m.")


def test_tune_shows_its_change_and_both_runs(capsched, write):
    old, _, work, *_ = contest(write)
    search = "--goal", "root.b:longest-wait<=1m", "--vary", "root.a.maximum-capacity", "--jobs", "1"
    page = page_of(capsched, "tune", old, work, *search)

    assert answer(page).startswith("Changing 1 setting meets the goal.")
    assert lead(page, "The change")[0][0] == "root.a.maximum-capacity"
    assert [run["jobs"]["wait"] for run in data(page)["runs"]] == [[0, 3_000_000], [0, 0]]


def test_size_shows_its_curve_or_what_binds(capsched, write):
    old, _, work, *_ = contest(write)
    page = page_of(capsched, "size", old, work, "--goal", "all:longest-wait<=1m", "--jobs", "1")
    assert [(row[0][0], row[-2]) for row in lead(page, "Wait against nodes")][:2] == [
        *(("1", "not met"), ("2", "met"))
    ]
    hopeless = "--goal", "all:longest-turnaround<=1m", "--jobs", "1"
    assert lead(page_of(capsched, "size", old, work, *hopeless, status=3), "What binds")


def test_a_comparison_knows_who_was_evicted_for_whom(capsched, write):
    found = data(page_of(capsched, "compare", *contest(write)))
    old, new = (run["evictions"] for run in found["runs"])

    assert (old["count"], sum(new["count"])) == ([], 2)
    assert {found["jobs"]["name"][row] for row in new["job"]} == {"ann"}
    assert {found["texts"][index] for index in new["claimant"]} == {"bob"}


def test_queues_of_only_one_side_have_their_place_in_the_tree(capsched, write):
    write("new.yaml", "queues: {prod: {capacity: 100, queues: {dev: {capacity: 100}}}}")
    page = page_of(capsched, "compare", "queues.yaml", "new.yaml", "work.yaml")
    assert [path for path, _ in data(page)["places"]][-2:] == ["root.prod.dev", "root.dev"]


def test_each_partition_has_its_own_tree(capsched, write):
    write(
        "labelled.yaml",
        """
        nodes:
          - {resources: {memory: 8Gi, vcores: 8}}
          - {resources: {memory: 4Gi, vcores: 4}, partition: gpu}
        applications:
          - {queue: dev, tasks: [{resources: {memory: 1Gi}, partition: gpu, duration: 1m}]}
        """,
    )
    shares = [
        f"--set={path}.accessible-node-labels.gpu.capacity=100" for path in ("root", "root.dev")
    ]
    page = page_of(capsched, "simulate", "queues.yaml", "labelled.yaml", *shares)

    assert data(page)["places"][-2:] == [["root", "gpu"], ["root.dev", "gpu"]]
    assert page.xpath("//*[@id='use']//figcaption/b/text()") == ["root in gpu", "root.dev in gpu"]


@pytest.mark.parametrize(
    "workload",
    ["{nodes: [], applications: []}", "{nodes: [], applications: [{queue: dev, am: {memory: 1}}]}"],
)
@pytest.mark.parametrize("until", ["0", "1h"])
def test_a_run_in_which_nothing_happens_has_a_page_too(capsched, write, workload, until):
    write("idle.yaml", workload)
    page_of(capsched, "simulate", "queues.yaml", "idle.yaml", "--until", until)
    page_of(capsched, "compare", "queues.yaml", "queues.yaml", "idle.yaml", "--until", until)


def test_many_queues_make_a_bounded_page(capsched, write):
    write("auto.yaml", "{auto-queue-creation-v2.enabled: true, queues: {a: {capacity: 1w}}}")
    task = {"resources": {"memory": "1Gi"}, "duration": "1h"}
    applications = [
        {"user": f"u{n}", "queue": f"root.q{n}", "submit": n * 60, "tasks": [task]}
        for n in range(210)
    ]
    write("many.json", json.dumps({"applications": applications}))
    page = page_of(capsched, "simulate", "auto.yaml", "many.json", "--nodes", "work.yaml")

    assert (len(data(page)["places"]), len(page.xpath("//*[@id='use']//figure"))) == (200, 48)
    assert Path("report.html").stat().st_size < 500_000


def test_a_missing_library_is_named_with_the_extra_that_has_it(capsched, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    done = capsched("simulate", "queues.yaml", "work.yaml", "--report", "report.html")

    assert (done.exit_code, done.stdout) == (1, "")
    assert "--report needs jinja2: install capsched with its report extra" in done.stderr
