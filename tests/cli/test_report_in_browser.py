"""The report in Chromium, which is found on PATH or by the variable CHROMIUM."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.cli.dented import dented

pytestmark = pytest.mark.browser

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
HOSTILE = [
    "</script><script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "<!--{{ 7*7 }}&lt;",
]
# How many of a canvas's pixels have a colour, which grid lines and labels have not.
COLOURED = """canvas => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const isColoured = (at) => data[at + 3] > 128 && Math.abs(data[at] - data[at + 2]) > 80;
  return data.filter((_, at) => at % 4 == 0 && isColoured(at)).length;
}"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright  # noqa: PLC0415 - other tests run without it

    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "install Chromium, or name it in the variable CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def report(browser, capsched):
    """Run a command and open its report. Any request, dialog or console message fails the test."""
    page = browser.new_page(offline=True)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on("dialog", lambda dialog: (complaints.append(dialog), dialog.dismiss()))
    address = Path("report.html").absolute().as_uri()

    def report(*arguments):
        assert capsched(*arguments, "--report", "report.html").exit_code == 0
        page.goto(address)
        return page

    yield report
    page.close()
    assert (requests, complaints) == ([address], [])


def contest(write, users=("ann", "bob"), queues=("a", "b")):
    """The second user claims what the first has borrowed."""
    settings = {name: {"capacity": 50, "user-limit-factor": 2} for name in queues}
    write("two.json", json.dumps({"resource-calculator": "dominant", "queues": settings}))
    task = {"count": 4, "resources": {"memory": "2Gi", "vcores": 1}, "duration": "1h"}
    applications = [
        {"name": user, "user": user, "queue": queue, "submit": at, "tasks": [task]}
        for user, queue, at in zip(users, queues, (0, 600), strict=True)
    ]
    nodes = [{"resources": {"memory": "8Gi", "vcores": 4}}]
    write("contest.json", json.dumps({"nodes": nodes, "applications": applications}))
    return "compare", "two.json", "two.json", "contest.json", "--set", "preemption.policy=reclaim"


def test_every_chart_is_drawn(report, write):
    page = report(*contest(write))

    drawn = [canvas.evaluate(COLOURED) > 20 for canvas in page.locator("figure canvas").all()]
    assert drawn == [True] * 5 + [False, True]  # three queues, waits twice, no old evictions


def test_the_cursor_reads_all_charts_and_a_drag_zooms_them(report, write):
    page = report(*contest(write))
    chart, other = page.locator("#use .u-over").first, page.locator("#use output").last
    chart.scroll_into_view_if_needed()
    box = chart.bounding_box()

    def point_at(share):
        page.mouse.move(box["x"] + box["width"] * share, box["y"] + 40, steps=3)
        return other.inner_text()

    assert point_at(0.25).endswith(": 0 → 4 GiB; capacity 4, maximum 8")
    page.mouse.down()
    point_at(0.4)
    page.mouse.up()
    assert point_at(0.01).startswith("3")  # half an hour
    chart.dblclick()
    assert point_at(0.01).startswith("1m")

    page.get_by_label("vcores").check()
    assert other.inner_text() == "peak 4 → 2 vcores; capacity 2, maximum 4"


def test_the_cursor_reads_what_was_stranded_before_and_after(report, write):
    page = report("compare", *dented(write, HOSTILE[1]), "--set", "placement=pack")
    chart = page.locator("#stranded figure").last
    chart.locator(".u-over").hover()

    assert chart.locator("b").inner_text() == HOSTILE[1]
    assert chart.locator("output").inner_text().endswith(": 8 → 0")


def test_names_stay_text(report, write):
    page = report(*contest(write, users=HOSTILE[:2], queues=(HOSTILE[2], "<b>")))

    assert page.locator("img, body b b").count() == 0
    assert page.locator("script").count() == 3
    assert set(page.locator("#users tbody th").all_inner_texts()) == set(HOSTILE[:2])
    assert f"root.{HOSTILE[2]}" in page.locator("#use figcaption b").all_inner_texts()


@pytest.mark.parametrize("width", [400, 1280])
def test_the_page_fits_the_window(report, write, width):
    page = report(*contest(write, users=("long" * 40, "bob")))
    page.set_viewport_size({"width": width, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")


def test_a_run_that_takes_no_time_has_nothing_to_draw(report):
    page = report("simulate", "queues.yaml", "work.yaml", "--until", "0")
    assert page.locator("canvas").count() == 0


def test_a_hundred_thousand_applications_make_a_small_page(report, write):
    rows = (
        f"{n},u{n % 997},{('etl', 'web', 'dev')[n % 3]},{n * 10},{n % 311 + 1},4G"
        for n in range(100_000)
    )
    write("jobs.csv", "\n".join(["name,user,queue,submit,duration,memory", *rows]))
    units = "--column", "submit=submit:s", "--column", "duration=duration:s"
    page = report("simulate", "queues.yaml", "jobs.csv", "--nodes", "work.yaml", *units)

    assert "100,000 finished" in page.locator("header").inner_text()
    assert Path("report.html").stat().st_size < 300_000
    assert page.locator("*").count() < 2_000
