"""The report in Chromium, which is found on PATH or by the variable CHROMIUM."""

import csv
import json
import os
import shutil
from pathlib import Path

import pytest

from capsched.model.quantity import format_time
from tests.cli.dented import dented
from tests.cli.pages import DAY, RECLAIM, contest, five_weeks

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
# What sticks out of the page, or is cut off inside its box.
OVERFLOWING = """() => [...document.querySelectorAll("body, th, td, figure, canvas, select, p")]
  .filter((x) => x.getBoundingClientRect().right > innerWidth || x.scrollWidth > x.clientWidth + 1)
  .map((x) => x.outerHTML.slice(0, 80))"""
WORST_WEEK = 12 * DAY - 9.5 * 3600, 19 * DAY - 9.5 * 3600  # of `five_weeks`, from its Monday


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
    page.on("request", lambda request: requests.append(request.url.partition("#")[0]))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on("dialog", lambda dialog: (complaints.append(dialog), dialog.dismiss()))
    address = Path("report.html").absolute().as_uri()

    def report(*arguments):
        arguments += ("--repeats", "0") if arguments[0] == "compare" else ()
        assert capsched(*arguments, "--report", "report.html").exit_code == 0
        page.goto(address)
        page.wait_for_selector("body:not([aria-busy])")
        return page

    yield report
    page.close()
    assert ({*requests}, complaints) == ({address}, [])


def rows(page, part):
    """Each as a mapping from the columns' titles; the first column's is `name`."""
    return page.locator(f"[data-part={part}] tbody tr").evaluate_all(
        """rows => rows.map((row) => Object.fromEntries(
          [...row.cells].map((cell) => [cell.dataset.label ?? "name", cell.textContent])))"""
    )


def after(page, action):
    """Do what changes the address, and wait until the page has followed it."""
    page.evaluate(
        "() => { window.moved = new Promise((go) => addEventListener('hashchange', go)) }"
    )
    action()
    page.evaluate("() => window.moved.then(() => null)")


def choose(page, period):
    after(page, lambda: page.get_by_label("Period").select_option(label=period))


def test_every_chart_is_drawn(report, write):
    page = report("compare", *contest(write))

    drawn = [canvas.evaluate(COLOURED) > 20 for canvas in page.locator("figure canvas").all()]
    assert drawn == [True, True, False, True] + [True] * 3  # waits, no old evictions, three queues


def test_the_whole_run_has_the_figures_of_the_json(report, capsched, write):
    arguments = "simulate", *five_weeks(write), *RECLAIM
    users = json.loads(capsched(*arguments, "--json").stdout)["statistics"]["users"]
    shown = rows(report(*arguments), "users")

    assert {row["name"] for row in shown} == set(users)
    for row in shown:
        waits, hours = users[row["name"]]["task_wait"], users[row["name"]]["use"]["memory"] / 3600
        assert row["Median wait"] == format_time(waits["median"])
        assert row["95th pct. wait"] == format_time(waits["p95"])
        assert float(row["Use"].split()[0].replace(",", "")) == pytest.approx(hours / 1024, abs=1)


def test_a_chosen_period_filters_all_down_to_the_applications(report, write):
    page = report("simulate", *five_weeks(write), "--csv", "jobs.csv")
    with Path("jobs.csv").open(newline="") as file:
        jobs = list(csv.DictReader(file))
    day = WORST_WEEK[0] + 2 * DAY, WORST_WEEK[0] + 3 * DAY

    def within(job, start, end):
        return max(0, min(float(job[end]), day[1]) - max(float(job[start]), day[0]))

    choose(page, "The day from Wed 20 Mar 2024")
    waited = {job["name"]: within(job, "submitted", "started") for job in jobs}
    longest = sorted(waited, key=waited.get, reverse=True)[:10]
    assert {row["name"]: row["Waiting time"] for row in rows(page, "waiters")} == {
        name: format_time(waited[name]) for name in longest
    }
    arrived = [x for x in jobs if waited[x["name"]] or day[0] <= float(x["submitted"]) < day[1]]
    assert sum(int(row["Apps"]) for row in rows(page, "users")) == len(arrived)
    assert rows(page, "reasons")[0]["Time"] == format_time(sum(waited.values()))
    mean = sum(within(job, "started", "finished") * 8 for job in jobs if job["user"] != "dee") / DAY
    assert rows(page, "tree")[0]["Mean use"] == f"{mean:.3g} GiB"

    choose(page, "The week from Mon 25 Mar 2024")
    assert (rows(page, "waiters"), rows(page, "reasons")) == ([], [])
    assert {row["name"] for row in rows(page, "users")} == {"ann", "bob"}
    assert rows(page, "tree")[0]["Peak"] == "8 GiB"


def test_the_answer_leads_to_the_worst_week_its_days_and_its_victims(report, write):
    page = report("simulate", *five_weeks(write), *RECLAIM)
    assert rows(page, "periods")[0]["name"] == "Mon 18 Mar 2024"

    after(page, page.get_by_role("link", name="The worst week").click)
    assert page.locator("#chosen").inner_text().startswith("From Mon 18 Mar 2024 00:00 to Mon 25")
    assert rows(page, "periods")[0]["name"] == "Tue 19 Mar 2024"
    assert [row["Evicted for"] for row in rows(page, "victims")][:3] == ["urgent"] * 3

    after(page, page.get_by_role("link", name="dee").click)
    assert ([row["name"] for row in rows(page, "waiters")], rows(page, "victims")) == (
        ["urgent"],
        [],
    )
    after(page, page.get_by_role("button", name="Only dee").click)
    page.locator("[data-part=waiters] button").click()
    assert len(rows(page, "waiters")) == 40
    choose(page, "The week from Mon 25 Mar 2024")
    assert rows(page, "victims") == []


def test_a_minute_in_a_year_keeps_its_peak_and_its_evictions(report, write):
    old, _, work, *reclaim = contest(write)
    task = {"count": 4, "resources": {"memory": "2Gi"}, "duration": "60s"}
    times = [("a", 200 * DAY), ("b", 200 * DAY + 1), ("a", 365 * DAY)]
    jobs = [{"queue": queue, "submit": at, "tasks": [task]} for queue, at in times]
    write("year.json", json.dumps({"applications": jobs}))
    page = report("simulate", old, "year.json", "--nodes", work, *reclaim)

    assert page.locator("#use output").first.inner_text().startswith("peak 8 GiB")
    assert page.locator("#worst output").inner_text().startswith("peak 2;")
    assert page.locator("#evictions canvas").evaluate(COLOURED) > 200


def test_the_cursor_reads_all_charts_and_a_drag_chooses_a_period(report, write):
    page = report("compare", *contest(write))
    chart, other = page.locator("#use .u-over").first, page.locator("#use output").last
    chart.scroll_into_view_if_needed()

    def point_at(share):
        box = chart.bounding_box()
        page.mouse.move(box["x"] + box["width"] * share, box["y"] + 40, steps=3)
        return other.inner_text()

    assert point_at(0.25).endswith(": mean 0 → 4, peak 0 → 4 GiB; capacity 4, maximum 8")
    page.mouse.down()
    point_at(0.4)
    after(page, page.mouse.up)
    assert page.locator("#chosen").inner_text().startswith("From 3")  # half an hour
    assert rows(page, "victims") == []
    after(page, chart.dblclick)
    assert len(rows(page, "victims")) == 1

    after(page, page.get_by_label("vcores").check)
    assert other.inner_text() == "peak 4 → 2 vcores; capacity 2, maximum 4"


def test_back_keeps_the_switch_and_what_is_shown_together(report, write):
    page = report("compare", *contest(write))

    def shown():
        page.wait_for_selector("body:not([aria-busy])")
        return page.locator("[name=side]:checked").input_value(), len(rows(page, "victims"))

    after(page, page.get_by_label("old").check)
    assert shown() == ("old", 0)
    page.get_by_role("link", name="Evictions").click()
    page.goto("about:blank")
    page.go_back()
    assert shown() == ("old", 0)
    after(page, page.go_back)
    assert shown() == ("new", 1)
    assert (rows(page, "gains"), rows(page, "losses")[0]["name"]) == ([], "ann")


def test_the_cursor_reads_what_was_stranded_before_and_after(report, write):
    page = report("compare", *dented(write, HOSTILE[1]), "--set", "placement=pack")
    chart = page.locator("#stranded figure").last
    chart.locator(".u-over").hover()

    assert chart.locator("b").inner_text() == HOSTILE[1]
    assert ": 8 → 0 " in chart.locator("output").inner_text()
    assert rows(page, "stranded")[-1]["Mean"] == f"4 {HOSTILE[1]} → 0 {HOSTILE[1]}"


def test_names_stay_text(report, write):
    page = report("compare", *contest(write, users=HOSTILE[:2], queues=(HOSTILE[2], "<b>")))
    after(page, page.get_by_role("link", name=HOSTILE[1]).click)

    assert page.locator("img, body b b").count() == 0
    assert page.locator("script").count() == 3
    assert {row["name"] for row in rows(page, "users")} == set(HOSTILE[:2])
    assert [row["name"] for row in rows(page, "holders")] == [HOSTILE[1]]
    assert f"root.{HOSTILE[2]}" in page.locator("#use figcaption b").all_inner_texts()


@pytest.mark.parametrize("width", [320, 390, 900, 1280])
def test_nothing_is_cut_off_at_any_width(report, write, width):
    page = report("compare", *contest(write, users=("long" * 40, "bob")))
    page.set_viewport_size({"width": width, "height": 800})
    page.wait_for_function(f"() => ({OVERFLOWING})().length == 0")

    cell = page.locator("[data-part=users] td").first
    label = cell.evaluate("cell => getComputedStyle(cell, '::before').content")
    assert label == ('"Apps"' if width < 500 else "none")  # a phone has no row of titles


def test_the_answer_of_a_search_fits_a_phone(report, write):
    old, _, work, *_ = contest(write)
    page = report("size", old, work, "--goal", "all:longest-wait<=1m", "--jobs", "1")
    page.set_viewport_size({"width": 360, "height": 800})
    page.wait_for_function(f"() => ({OVERFLOWING})().length == 0")
    assert rows(page, "tree")[0]["Capacity"] == "8 GiB → 16 GiB"


def test_in_print_all_fits_the_paper_in_its_colours(report, write):
    page = report("compare", *contest(write))
    page.emulate_media(color_scheme="dark")
    page.evaluate(
        """() => addEventListener("beforeprint", () => (window.printed = [
          Math.max(...[...document.querySelectorAll(".uplot")].map((x) => x.offsetWidth)),
          getComputedStyle(document.body).color,
        ]))"""
    )
    assert page.pdf(format="A4").startswith(b"%PDF")
    assert page.evaluate("printed") == [330, "rgb(27, 35, 48)"]
    assert page.locator("#use .uplot").first.bounding_box()["width"] > 380  # and back

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4, less its margins
    page.evaluate("() => dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate(OVERFLOWING) == []
    assert page.locator("#chosen").is_visible()
    assert not page.locator("#controls").is_visible()


@pytest.mark.parametrize("address", ["#from=x&to=9&side=y&resource=7&at=z", "#from=50&to=2", "#%"])
def test_a_spoilt_address_shows_the_whole_run(report, write, address):
    page = report("compare", *contest(write))
    after(page, lambda: page.evaluate("(hash) => { location.hash = hash }", address))
    assert page.locator("#chosen").inner_text().startswith("From 0s to ")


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
    assert Path("report.html").stat().st_size < 1_000_000
    assert page.locator("*").count() < 2_000
