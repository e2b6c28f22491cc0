"""Fills in the template, and lays the data, scripts and styles into it."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import metadata, resources
from pathlib import Path
from typing import TYPE_CHECKING, Final

from capsched.cli import measures
from capsched.cli.figures import counted
from capsched.cli.output import visible
from capsched.cli.report import answer, charts, tree
from capsched.cli.report.answer import Lead
from capsched.cli.report.columns import Columns, packed
from capsched.cli.report.runs import Run
from capsched.cli.stranded import stranded
from capsched.cli.summary import headline, obstacles
from capsched.config.files import refusal
from capsched.simulation.comparison import Comparison
from capsched.simulation.readers.files import name_of
from capsched.simulation.results import Document, all_warnings, rounded
from capsched.simulation.standings import EVERYONE, standings

if TYPE_CHECKING:
    from jinja2 import Template

MAX_CHARTS: Final = 48
MAX_RESOURCES: Final = 4
MAX_WARNINGS: Final = 10

_SCRIPTS: Final = ("words.js", "period.js", "tables.js", "draw.js", "view.js")


def libraries() -> tuple[Path, Template]:
    """uPlot's files and the template. Ask before a run, so that a missing library wastes none."""
    try:
        # Only its files are wanted; importing it would load NumPy and IPython.
        static = Path(str(metadata.distribution("uplot-python").locate_file("uplot/static")))
        return static, _template()
    except ImportError as error:
        message = (
            f"--report needs {error.name}: install capsched with its report extra, "
            "as in pip install '.[report]'"
        )
        raise refusal("missing-extra", message, None) from None


class Report:
    """Of one run, or of an old and a new one."""

    def __init__(self, workload: str, *runs: Run) -> None:
        self._workload = Path(name_of(workload))
        self._runs = runs
        self._static, self._template = libraries()

    def render(self, lead: Lead, comparison: Comparison | None = None) -> str:
        runs, own = self._runs, resources.files(__package__)
        simulations = [run.simulation for run in runs]
        fared = comparison.standings if comparison else [standings(runs[0].observer)]
        total = fared[-1][EVERYONE]
        shown = measures.resources_by_load(simulations, total.statistics.use)[:MAX_RESOURCES]
        branches = tree.branches(runs, shown[0])
        listed = tree.heaviest(branches, tree.MAX_BRANCHES)
        active = [branch for branch in branches if branch.is_active]
        charted = [branch.place for branch in tree.heaviest(active, MAX_CHARTS)]
        places = {x.place: shown if x.place in charted else shown[:1] for x in listed}
        scattered = [each.name for each in stranded(simulations)[:MAX_RESOURCES]]
        longest = charts.align(runs, sum(map(len, places.values())))
        columns = Columns(longest, shown[0])
        data = {
            **_calendar(longest),
            "units": _units(shown),
            "stranded": _units(scattered),
            "meanings": answer.MEANINGS,
            "places": [list(map(visible, place)) for place in places],
            "jobs": columns.applications(comparison.changes if comparison else []),
            "runs": [
                {
                    **charts.series_of(run, places, scattered),
                    **columns.of_run(run),
                    "queuesBelow": {
                        columns.text(p.queue): x.below_capacity
                        for p, x in sides.items()
                        if not p.user
                    },
                    "usersBelow": {
                        columns.text(p.user): x.below_capacity
                        for p, x in sides.items()
                        if not p.queue
                    },
                }
                for run, sides in zip(runs, fared, strict=True)
            ],
            "texts": columns.texts,
        }
        opening = [] if comparison else [headline(simulations[0], total.statistics)]
        return self._template.render(
            version=metadata.version("capsched"),
            styles=[
                x.read_text("utf-8") for x in (self._static / "uPlot.min.css", own / "style.css")
            ],
            library=(self._static / "uPlot.iife.js").read_text("utf-8"),
            script="\n".join((own / name).read_text("utf-8") for name in _SCRIPTS),
            data=packed(data),
            workload=self._workload,
            runs=runs,
            lead=lead,
            sentences=[*lead.sentences, *opening],
            findings=list(answer.about_waits(runs[-1], total)),
            worst=answer.worst_period(runs[-1]),
            has_time=longest.simulation.now > 0,
            resources=shown,
            charted=[(list(places).index(place), place) for place in charted],
            unlisted=len(branches) - len(listed),
            uncharted=len(active) - len(charted),
            stranded=scattered,
            obstacles=list(obstacles(simulations[-1])),
            warnings=all_warnings(*simulations),
            most=MAX_WARNINGS,
        )


def _calendar(run: Run) -> Document:
    epoch = run.simulation.workload.epoch
    return {
        "epoch": epoch and epoch.timestamp(),
        "offset": run.trends.offset,
        "times": list(map(rounded, run.trends.times)),
        "periods": answer.periods(run.trends.width),
    }


def _units(names: Sequence[str]) -> list[Document]:
    return [{"name": visible(name), "unit": visible(measures.unit_of(name)[0])} for name in names]


def _template() -> Template:
    import jinja2  # noqa: PLC0415 - of the report extra

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,  # not markup
    )
    environment.globals["counted"] = counted
    return environment.get_template("page.html")
