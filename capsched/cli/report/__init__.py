"""One self-contained page about a run, or about an old and a new one.

The answer at its top is written here. All that follows the chosen period is worked out in the
browser, from packed columns with a row for each application, spell of waiting and eviction.
"""

from capsched.cli.report import leads
from capsched.cli.report.page import Report
from capsched.cli.report.runs import Run
from capsched.cli.report.searches import SearchReport

__all__ = ["Report", "Run", "SearchReport", "leads"]
