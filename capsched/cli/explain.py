"""`capsched explain`: why applications wait, in a simulation or on a real cluster."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Final, TypeVar

import click
from attrs import asdict, define, field

from capsched import Explanation, InputError, Problem, SchedulerConfig, load_config
from capsched.arguments import selector
from capsched.cli.editing import Outputs, output_options
from capsched.cli.figures import counted
from capsched.cli.live_cluster import LiveCluster, cluster_options
from capsched.cli.options import FILE, json_option, set_option
from capsched.cli.output import print_json, print_problems, printable, reporting_bad_input
from capsched.cli.progress import run_with_progress
from capsched.cli.replay import Replay, workload_options
from capsched.config.files import refusal
from capsched.config.values import listed
from capsched.core.waiting import obstacle
from capsched.diagnosis.explain import explain_refusal
from capsched.diagnosis.resource_manager import ObservedCluster, read_replies
from capsched.diagnosis.snapshot import ApplicationState, RequestState
from capsched.model.errors import Source
from capsched.model.quantity import format_time
from capsched.simulation import Simulation, Submission, Workload
from capsched.simulation.readers.fields import suggestion
from capsched.simulation.records import Record
from capsched.simulation.results import Document, all_warnings, problems_result

T = TypeVar("T")

_MOST_EXPLAINED: Final = 10


@define
class _Findings:
    heading: list[str]
    explanations: dict[str, Explanation] = field(factory=dict)  # by application
    alike: dict[str, list[str]] = field(factory=dict)  # the others that each stands for
    left_out: list[str] = field(factory=list)
    unknowns: list[str] = field(factory=list)
    warnings: list[Problem] = field(factory=list)
    time: float | None = None  # in a simulation

    def add(
        self, named: Iterable[tuple[Hashable, str, T]], explain: Callable[[T], Explanation]
    ) -> None:
        """Explain the first application of each key."""
        first: dict[Hashable, str] = {}
        for key, name, application in named:
            if key in first:
                self.alike[first[key]].append(name)
            elif len(first) < _MOST_EXPLAINED:
                first[key], self.alike[name] = name, []
                self.explanations[name] = explain(application)
            else:
                self.left_out.append(name)


@click.command(short_help="Say why applications wait, and which setting would start them.")
@click.argument("queues", type=FILE, required=False)
@click.argument("workload", type=FILE, required=False)
@click.option("--app", "name", metavar="NAME", help="Only this application, by name or id.")
@click.option(
    "--rm",
    "places",
    multiple=True,
    metavar="URL|PATH",
    help="A ResourceManager, or its saved REST replies: a file or a folder. Repeatable.",
)
@click.option(
    "--timeout",
    type=click.IntRange(1, 3600),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="For each request to a ResourceManager.",
)
@click.option("--whole", is_flag=True, help="Size changes for all it asks for, not its next task.")
@cluster_options
@set_option
@output_options
@workload_options
@json_option
def explain(
    *,
    queues: str | None,
    workload: str | None,
    name: str | None,
    places: tuple[str, ...],
    timeout: int,
    whole: bool,
    cluster: LiveCluster | None,
    overrides: dict[str, str],
    outputs: Outputs,
    replay: Replay,
    as_json: bool,
) -> None:
    """Name the limit that holds an application back, and the smallest change that lifts it.

    \b
      capsched explain QUEUES WORKLOAD [--app NAME] [--until TIME]
      capsched explain [QUEUES] --rm http://HOST:8088 [--app ID]
      capsched explain [QUEUES] --kubeconfig FILE [--app POD]

    Every suggestion has been tried on a copy of the state. A cluster is only read.
    """
    if sum(map(bool, (workload, places, cluster))) != 1:
        raise click.UsageError("give either QUEUES and WORKLOAD, or --rm, or --kubeconfig")
    if not workload and any(value not in (None, {}) for value in asdict(replay).values()):
        raise click.UsageError("the options for a workload do not go with --rm or --kubeconfig")
    if ((overrides and not cluster) or outputs) and queues is None:
        raise click.UsageError("--set, --output and --scheduler-conf need QUEUES")
    with reporting_bad_input(as_json):
        if queues is not None and outputs:
            outputs.check(queues, [workload, replay.nodes, *places])
        if queues is not None and workload is not None:
            (config,), work = replay.load(workload, (queues, overrides))
            findings = _in_simulation(config, work, replay, name, whole)
        elif cluster is not None:
            findings = _on_kubernetes(cluster, queues, overrides, name, whole)
        else:
            known = None if queues is None else load_config(queues, overrides=overrides)
            findings = _on_cluster(known, places, timeout, name, whole)
        if queues is not None and outputs:
            outputs.write(queues, overrides | _fix(findings))
    if as_json:
        print_json(_document(findings))
    else:
        _print(findings)


def _fix(findings: _Findings) -> dict[str, str]:
    """The first suggestion, as overrides. Two that were tried apart may not work together."""
    fixes = {
        name: dict(change.override.split("=", 1) for change in each.suggestions[0].changes)
        for name, each in findings.explanations.items()
        if each.suggestions
    }
    first = next(iter(fixes.values()), None)
    if first is None:
        raise refusal("no-fix", "nothing is written, since no change of a setting would help", None)
    if any(fix != first for fix in fixes.values()):
        message = f"{listed(list(fixes))} need different changes; choose one with --app"
        raise refusal("several-fixes", message, None)
    return first


def _in_simulation(
    config: SchedulerConfig, work: Workload, replay: Replay, name: str | None, whole: bool
) -> _Findings:
    submission = None if name is None else _submission(work, name, work.until)
    simulation = replay.simulation(config, work)
    replay.run(simulation)
    warnings = all_warnings(simulation)
    stuck = [record for record in simulation.records() if _reason_code(simulation, record)]
    if submission is not None:
        record = _record(simulation, submission)
        if record.refusal or (work.until is None and record not in stuck):
            simulation = _at_first_wait(replay.simulation(config, work), submission)
        stuck = [_record(simulation, submission)]

    def explain_record(record: Record) -> Explanation:
        scheduler, name = simulation.scheduler, record.submission.name
        if application := simulation.application(name):
            return scheduler.explain(application, whole=whole)
        if record.refusal is None:
            never = " without ever waiting" if work.until is None else ""
            return Explanation(f"{name} has ended{never}.")
        engine = scheduler._engine  # a refusal leaves no handle to ask about
        return explain_refusal(engine, _newcomer(record.submission), record.refusal, whole=whole)

    moment = f"At {format_time(simulation.now)}"
    heading = [f"{moment}:" if stuck else f"{moment}, no application waits or was rejected."]
    findings = _Findings(heading, warnings=warnings, time=simulation.now)
    findings.add(
        (
            ((*_cause(simulation, r), r.queue, r.submission.user), r.submission.name, r)
            for r in stuck
        ),
        explain_record,
    )
    return findings


def _submission(work: Workload, name: str, until: float | None) -> Submission:
    submissions = {submission.name: submission for submission in work.submissions}
    if name not in submissions:
        message = f"the workload has no application {name}{suggestion(name, list(submissions))}"
        raise InputError([Problem("unknown-application", message)])
    found = submissions[name]
    if until is not None and found.at > until:
        message = f"{name} is submitted only at {format_time(found.at)}, after --until"
        raise InputError([Problem("unknown-application", message, found.source)])
    return found


def _record(simulation: Simulation, submission: Submission) -> Record:
    return next(each for each in simulation.records() if each.submission is submission)


def _reason_code(simulation: Simulation, record: Record) -> str | None:
    if record.refusal is not None:
        return record.refusal.code
    application = simulation.application(record.submission.name)
    return None if application is None else application.reason_code


def _cause(simulation: Simulation, record: Record) -> tuple[object, ...]:
    """Equal for those that one explanation serves."""
    application = simulation.application(record.submission.name)
    found = application and obstacle(simulation.scheduler._engine, application._app)
    return (found.code, found.kept_for) if found else (_reason_code(simulation, record),)


def _at_first_wait(simulation: Simulation, submission: Submission) -> Simulation:
    """Run until the application first waits, or is gone."""
    run_with_progress(simulation, submission.at)
    while (application := simulation.application(submission.name)) is not None:
        if application.reason_code is not None or not simulation.step():
            break
    return simulation


def _newcomer(submission: Submission) -> ApplicationState:
    am = submission.am
    return ApplicationState(
        name=submission.name,
        user=submission.user,
        groups=submission.groups,
        queue=submission.queue,
        priority=submission.priority,
        am=None if am is None else RequestState(am, 1, partition=submission.am_partition),
        min_member=submission.min_member,
        together=submission.together,
        requests=tuple(
            RequestState(
                tasks.resource,
                tasks.count,
                tasks.priority,
                tasks.partition,
                selector(tasks.selector),
            )
            for tasks in submission.tasks
        ),
    )


def _on_cluster(
    config: SchedulerConfig | None,
    places: tuple[str, ...],
    timeout: int,
    name: str | None,
    whole: bool,
) -> _Findings:
    replies = read_replies(places, timeout)
    cluster = ObservedCluster(replies, config)
    warnings = [*(config.warnings if config else ()), *cluster.disagreements()]
    print_problems("warning", warnings)
    chosen: Mapping[int, Hashable] = cluster.waiting()
    if name is not None:
        chosen = {position: position for position in cluster.find(name)}
        if not chosen:
            message = f"the replies show no application {name} that is accepted or running"
            raise InputError([Problem("unknown-application", message, Source(places[0]))])
    heading = [] if chosen else list(cluster.backlog()) or ["No application waits."]
    findings = _Findings(heading, unknowns=list(cluster.unknowns()), warnings=warnings)
    applications = cluster.snapshot.applications
    findings.add(
        ((key, applications[position].name, position) for position, key in chosen.items()),
        lambda position: cluster.explain(position, whole=whole),
    )
    return findings


def _on_kubernetes(
    cluster: LiveCluster,
    queues: str | None,
    overrides: dict[str, str],
    name: str | None,
    whole: bool,
) -> _Findings:
    seen = cluster.inspect(queues, overrides)
    print_problems("warning", seen.warnings)
    chosen = seen.waiting() if name is None else seen.named(name)
    heading = [] if chosen else ["No pod waits."]
    findings = _Findings(heading, unknowns=list(seen.unknowns()), warnings=seen.warnings)
    findings.add(
        ((key, job, job) for job, key in chosen.items()), lambda job: seen.explain(job, whole=whole)
    )
    return findings


def _print(findings: _Findings) -> None:
    paragraphs = [findings.heading] if findings.heading else []
    for name, explanation in findings.explanations.items():
        lines = explanation._lines()
        if findings.time is not None and explanation.suggestions:
            changes = explanation.suggestions[0].changes
            lines.append("Try it: " + " ".join(f"--set {shlex.quote(c.override)}" for c in changes))
        if alike := findings.alike[name]:
            lines.append(f"The same holds back {counted(len(alike), 'more application')}.")
        paragraphs.append(lines)
    if findings.left_out:
        others = counted(len(findings.left_out), "more application")
        paragraphs.append([f"Not explained: {others}, such as {findings.left_out[0]}; use --app."])
    if findings.unknowns:
        paragraphs.append(["The replies do not tell:", *(f"- {x}" for x in findings.unknowns)])
    texts = ("\n".join(printable(line, sys.stdout) for line in lines) for lines in paragraphs)
    click.echo("\n\n".join(texts))


def _document(findings: _Findings) -> Document:
    return {
        "time": findings.time,
        "summary": findings.heading,
        "applications": {
            name: {**asdict(explanation), "text": str(explanation), "alike": findings.alike[name]}
            for name, explanation in findings.explanations.items()
        },
        "not_explained": findings.left_out,
        "unknowns": findings.unknowns,
        "warnings": problems_result(findings.warnings),
    }
