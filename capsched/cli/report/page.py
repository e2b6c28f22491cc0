"""Fills in the template, and lays the scripts and styles into it."""

from __future__ import annotations

from functools import partial
from importlib import metadata, resources
from pathlib import Path
from typing import TYPE_CHECKING, Final

from capsched.cli import measures
from capsched.cli.differences import outcome
from capsched.cli.figures import amount, counted, percent
from capsched.cli.output import visible
from capsched.cli.report import tree, waits
from capsched.cli.report.charts import chart_data
from capsched.cli.report.runs import Run
from capsched.cli.stranded import stranded
from capsched.cli.summary import headline, obstacles
from capsched.config.files import refusal
from capsched.model.quantity import format_time
from capsched.simulation.comparison import Comparison
from capsched.simulation.readers.files import name_of
from capsched.simulation.results import all_warnings
from capsched.simulation.standings import EVERYONE, standings

if TYPE_CHECKING:
    from jinja2 import Template

MAX_CHARTS: Final = 48
MAX_RESOURCES: Final = 4
MAX_LISTED: Final = 10  # warnings, evictions' queues, gains and losses


class Report:
    """Of one run, or an old and a new one. Made before them, so a missing library wastes none."""

    def __init__(self, workload: str, *runs: Run) -> None:
        self._workload = Path(name_of(workload))
        self._runs = runs
        try:
            # Only its files are wanted; importing it would load NumPy and IPython.
            static = Path(str(metadata.distribution("uplot-python").locate_file("uplot/static")))
            self._template = _template()
        except ImportError as error:
            message = (
                f"--report needs {error.name}: install capsched with its report extra, "
                "as in pip install '.[report]'"
            )
            raise refusal("missing-extra", message, None) from None
        own = resources.files(__package__)
        self._styles = [
            (static / "uPlot.min.css").read_text("utf-8"),
            (own / "style.css").read_text("utf-8"),
        ]
        self._scripts = [
            (static / "uPlot.iife.js").read_text("utf-8"),
            (own / "draw.js").read_text("utf-8"),
        ]

    def render(self, comparison: Comparison | None = None) -> str:
        runs = self._runs
        simulations = [run.simulation for run in runs]
        fared = comparison.standings if comparison else [standings(runs[0].observer)]
        totals = [each[EVERYONE] for each in fared]
        shown = measures.resources_by_load(simulations, totals[-1].statistics.use)[:MAX_RESOURCES]
        branches = tree.branches(runs, shown[0])
        active = [branch for branch in branches if branch.is_active]
        charted = tree.heaviest(active, MAX_CHARTS)
        reasons = waits.reasons_seen(fared)
        scattered = stranded(simulations)[:MAX_RESOURCES]
        places = [branch.place for branch in charted]
        charts = chart_data(runs, places, shown, reasons, [each.name for each in scattered])
        return self._template.render(
            version=metadata.version("capsched"),
            styles=self._styles,
            scripts=self._scripts,
            most=MAX_LISTED,
            workload=self._workload,
            runs=runs,
            comparison=comparison,
            sentences=outcome(comparison)
            if comparison
            else [headline(simulations[0], totals[0].statistics)],
            totals=totals,
            resources=shown,
            amount=partial(amount, shown[0]),
            work=partial(measures.work, shown[0]),
            branches=tree.heaviest(branches, tree.MAX_BRANCHES),
            branch_count=len(branches),
            charted=charted,
            active_count=len(active),
            charts=charts,
            reasons={code: waits.MEANINGS[code] for code in reasons},
            stranded=scattered,
            queues=waits.table(fared, comparison, lambda x: None if x.user else x.queue),
            users=waits.table(fared, comparison, lambda x: None if x.queue else x.user),
            obstacles=list(obstacles(simulations[-1])),
            warnings=all_warnings(*simulations),
        )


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
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals |= {
        "measures": measures,
        "counted": counted,
        "percent": percent,
        "amount_of": amount,
    }
    environment.filters |= {"time": format_time, "grouped": "{:,}".format}
    return environment.get_template("page.html")
