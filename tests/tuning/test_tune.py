from itertools import count

import pytest

from capsched import InputError, InvalidCall, load_config
from capsched.config.schema import Percent
from capsched.simulation import Workload
from capsched.simulation.experiments.workers import here
from capsched.simulation.goals import parse_goal
from capsched.simulation.tuning.bench import PLAIN, Bench
from capsched.simulation.tuning.budget import Budget, Effort
from capsched.simulation.tuning.search import Search
from capsched.simulation.tuning.space import Space
from capsched.simulation.tuning.tuner import tune
from capsched.simulation.tuning.varying import parse_vary
from tests.simulation.scenario import SLOT, job, nodes, tasks
from tests.tuning import cases

HALVES = {"root.queues": "a,b", "root.a.capacity": 50, "root.b.capacity": 50}
GREEDY = HALVES | {"root.a.user-limit-factor": 2}
SWEEP = [job("sweep", tasks(8, 600))]
QUICK = "root.a:longest-turnaround<=11m"
SQUEEZED = [job("sweep", tasks(16, 3600)), job("report", tasks(2, 300), queue="b", at=600)]
PROMPT = "root.b:longest-wait<=1m"


@pytest.fixture
def tuned(tmp_path):
    def run(queues, timeline, *goals, vary=(), slots=(2, 2, 2, 2), **effort):
        if "root.queues" in queues:
            queues = cases.write_xml(tmp_path / "queues.xml", queues)
        workload = Workload(nodes(*slots), timeline)
        space = Space(queues, {}, workload.nodes, [*map(parse_vary, vary)])
        return tune(space, [*map(parse_goal, goals)], here(workload), None, Effort(**effort))

    return run


def test_the_limit_that_binds_is_lifted_no_further_than_needed(tuned):
    tuning = tuned(HALVES, [job("sweep", tasks(6, 600))], QUICK)
    assert tuning.changes == (("root.a.user-limit-factor", "1", "1.25"),)
    assert (tuning.met, tuning.steady, tuning.binds, tuning.stopped) == (True, True, (), None)
    assert (tuning.goals[0].before.value, tuning.goals[0].after.value) == (1200, 600)


def test_a_file_that_is_good_enough_stays_as_it_is(tuned):
    tuning = tuned(GREEDY, SWEEP, QUICK)
    assert (tuning.met, tuning.steady, tuning.changes) == (True, True, ())


def test_a_limit_that_hides_behind_another_is_found(tuned):
    tuning = tuned(HALVES | {"root.a.maximum-capacity": 50}, SWEEP, QUICK)
    assert set(tuning.overrides) == {"root.a.user-limit-factor", "root.a.maximum-capacity"}


def test_a_default_that_holds_back_two_queues_is_one_setting(tuned):
    timeline = [job(f"{q}{n}", tasks(1, 600), queue=q, am=SLOT) for q in "ab" for n in range(2)]
    queues = HALVES | {"maximum-am-resource-percent": 0.1}
    assert list(tuned(queues, timeline, "all:longest-wait<=1m").overrides) == [
        "maximum-am-resource-percent"
    ]


def test_a_file_that_hadoop_would_refuse_already_can_still_be_tuned(tuned):
    assert tuned(HALVES | {"root.b.ordering-policy": "fair-share"}, SWEEP, QUICK).met


def test_a_value_is_found_between_two_goals_and_the_loser_is_named(tuned):
    goals = PROMPT, "root.a:longest-turnaround<=190m"
    tuning = tuned(GREEDY, SQUEEZED, *goals, vary=["root.a.maximum-capacity"])
    assert tuning.overrides == {"root.a.maximum-capacity": "95"}
    assert {each.party.queue for each in tuning.effects if each.verdict == "loses"} == {
        None,
        "root.a",
    }


def test_of_equally_small_changes_the_one_that_costs_others_least_wins(tuned):
    """Holding back either borrower makes room. It costs a an hour, and c ten minutes."""
    queues = {"root.queues": "a,b,c", "root.b.capacity": 60, "user-limit-factor": 5}
    queues |= {"root.a.capacity": 20, "root.c.capacity": 20}
    borrowers = job("long", tasks(4, 3600)), job("short", tasks(4, 600), queue="c")
    tuning = tuned(queues, [*borrowers, job("report", tasks(1, 60), queue="b", at=60)], PROMPT)
    assert [key.split(".")[1] for key in tuning.overrides] == ["c"]


def test_work_is_not_starved_to_meet_a_goal(tuned):
    timeline = [job("gang", tasks(8, 3600), min_member=8), SQUEEZED[1]]
    tuning = tuned(GREEDY, timeline, PROMPT, vary=["root.a.maximum-capacity"])
    assert (tuning.met, tuning.changes) == (False, ())
    assert tuning.binds[0].code == "no-room"


def test_a_goal_below_the_run_time_is_given_up_soon_with_the_nearest_result(tuned):
    tuning = tuned(HALVES, SWEEP, "all:longest-turnaround<=5m")
    assert (tuning.met, tuning.goals[0].after.value, tuning.stopped) == (False, 600, None)
    assert [bind.code for bind in tuning.binds] == ["run-time"]
    assert tuning.runs < 30


def test_a_rejection_that_no_setting_of_tune_ends_is_named(tuned):
    tuning = tuned(HALVES | {"root.a.state": "STOPPED"}, SWEEP, QUICK)
    assert [(bind.code, bind.queue) for bind in tuning.binds] == [("queue-stopped", "root.a")]


@pytest.mark.parametrize(
    ("vary", "changes"),
    [
        ("user-limit-factor=3..6", {"root.a.user-limit-factor": "3"}),
        ("root.a.user-limit-factor=1.2,9", {"root.a.user-limit-factor": "9"}),
        ("queues.a.user-limit-factor", {"root.a.user-limit-factor": "1.5"}),
        ("root.a.capacity", {"root.a.capacity": "70", "root.b.capacity": "30"}),
        ("root.b.capacity=5..15", {"root.a.capacity": "85", "root.b.capacity": "15"}),
        (f"{cases.PREFIX}root.*.user-limit-factor", {"root.a.user-limit-factor": "1.5"}),
    ],
)
def test_vary_narrows_the_search(tuned, vary, changes):
    timeline = [job("sweep", tasks(15, 600))]
    assert tuned(HALVES, timeline, QUICK, vary=[vary], slots=[5] * 4).overrides == changes


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ("root.a.user-limit-fator", "did you mean root.a.user-limit-factor?"),
        ("root.c.user-limit-factor=1..2", "there is no queue root.c"),
        ("root.a.ordering-policy=smallest-first", "no other value"),
        ("backfill=true", "no other value"),
        ("yarn.scheduler.minimum-allocation-mb=512", "no other value"),
    ],
)
def test_what_hadoop_lacks_or_a_refresh_ignores_cannot_be_varied(tuned, vary, message):
    with pytest.raises(InputError) as caught:
        tuned(HALVES, SWEEP, QUICK, vary=[vary])
    assert message in str(caught.value)


@pytest.mark.parametrize("text", ["", "=1", "key=", "key=2..1", "key=a..b"])
def test_a_malformed_vary_is_refused(text):
    with pytest.raises(InvalidCall):
        parse_vary(text)


@pytest.mark.parametrize(
    ("own", "other"), [("1w", "3w"), ({"memory": "2Gi"}, {"memory": "6Gi"})], ids=str
)
def test_weights_and_amounts_are_tuned_too(tuned, own, other):
    queues = {"queues": {"a": {"capacity": own}, "b": {"capacity": other}}}
    tuning = tuned(queues, [job("sweep", tasks(5, 600))], QUICK, vary=["capacity"])
    assert tuning.met
    assert load_config(queues, overrides=tuning.overrides).warnings == ()


def test_a_queue_that_is_created_on_demand_is_tuned_through_its_template(tuned):
    queues = {
        "root.queues": "a,team",
        "root.a.capacity": "1w",
        "root.team.capacity": "1w",
        "root.team.auto-queue-creation-v2.enabled": "true",
        "root.team.auto-queue-creation-v2.leaf-template.max-parallel-apps": 1,
    }
    timeline = [job(name, tasks(1, 600), queue="root.team.ann", am=SLOT) for name in "xy"]
    key = "root.team.auto-queue-creation-v2.leaf-template.max-parallel-apps"
    assert tuned(queues, timeline, "root.team:longest-wait<=1m").overrides == {key: "2"}


def test_an_answer_that_holds_only_by_luck_is_passed_over(tuned):
    """With one slot left to b, its second job waits 300 s, or longer if it comes a bit sooner."""
    reports = [job(f"report{at}", tasks(1, 600), queue="b", at=at) for at in (1, 301)]
    timeline, goal = [job("hog", tasks(8, 9000)), *reports], "root.b:longest-wait<=300"
    lucky = tuned(GREEDY | {"root.a.maximum-capacity": 95}, timeline, goal)
    assert (lucky.met, lucky.steady, lucky.changes) == (True, False, ())
    tuning = tuned(GREEDY, timeline, goal, vary=["root.a.maximum-capacity"])
    assert (tuning.steady, tuning.overrides) == (True, {"root.a.maximum-capacity": "85"})


NARROW = HALVES | {"root.a.user-limit-factor": 0.1}
FACTOR = "root.a.user-limit-factor"
FACTORS = [f"{FACTOR}=1,2"]


def long_history(last_width):
    widths = [3] * 150 + [last_width] * 50
    return [job(f"job{n}", tasks(width, 600), at=n * 1800) for n, width in enumerate(widths)]


def test_the_end_of_a_long_history_is_kept_from_the_search(tuned):
    tuning = tuned(NARROW, long_history(3), QUICK, vary=FACTORS, slots=[4])
    unseen = tuning.unseen
    assert (unseen.start, unseen.applications, unseen.is_of_answer) == (140 * 1800, 60, True)
    assert (unseen.goals[0].before.met, unseen.goals[0].after.met) == (False, True)


def test_of_two_changes_the_one_that_holds_on_the_unseen_part_is_the_answer(tuned):
    tuning = tuned(NARROW, long_history(4), QUICK, vary=FACTORS, slots=[4])
    assert (tuning.overrides, tuning.unseen.is_of_answer) == ({FACTOR: "2"}, True)


def test_the_search_goes_on_if_what_it_found_fails_on_the_unseen_part(tuned):
    tuning = tuned(NARROW, long_history(4), QUICK, vary=[f"{FACTOR}=1..2"], slots=[4])
    assert (tuning.met, tuning.overrides) == (True, {FACTOR: "1.25"})
    assert (tuning.unseen.is_of_answer, tuning.unseen.goals[0].after.met) == (False, False)


def test_it_says_when_only_the_unseen_part_needs_a_change(tuned):
    tuning = tuned(HALVES, long_history(4), QUICK, vary=FACTORS, slots=[4])
    assert (tuning.met, tuning.unseen.is_of_answer, tuning.unseen.goals) == (True, False, ())


def test_ctrl_c_gives_the_best_so_far(tuned):
    def interrupt(done, *_):
        if done == 3:
            raise KeyboardInterrupt

    tuning = tuned(HALVES, SWEEP, QUICK, note_run=interrupt)
    assert (tuning.stopped, tuning.met, tuning.effects) == ("interrupted", True, None)


def test_time_and_runs_are_budgets(tuned):
    hurried = tuned(GREEDY, SQUEEZED, PROMPT, seconds=12, clock=count().__next__)
    assert hurried.stopped == "time"
    assert tuned(GREEDY, SQUEEZED, PROMPT, runs=12).runs <= 12


def test_trimming_ends_although_a_move_fewer_meets_the_goal_at_more_cost():
    """What a takes from b, b takes from the idle c. That changes two settings, as a's move does."""
    shares = {"a": 25, "b": 25, "c": 50}
    queues = {"queues": {name: {"capacity": share} for name, share in shares.items()}}
    workload = Workload(nodes(2, 2, 2, 2), [*SWEEP, job("other", tasks(8, 600), queue="b")])
    space, budget = Space(queues, {}, workload.nodes), Budget(here(workload), Effort(4))
    moves = {(move.key, move.donor): move for move in space.every_move()}
    both = [moves[f"root.{to}.capacity", f"root.{of}.capacity"] for to, of in ("ab", "bc")]
    chain = tuple((move, move.values.index(Percent(20))) for move in both)
    bench = Bench(space, [parse_goal("root.a:longest-turnaround<=21m")], budget, None)
    bench.score([((), PLAIN)])
    search = Search(bench, [PLAIN])
    search.judge([(), chain])

    with budget.keeping(0):
        search.trim()
    assert search.tried[chain[:1]].met
    assert search.best() == chain


def test_a_generated_file_is_mended(tmp_path):
    case = cases.spoilt_case(0, tmp_path)
    file = cases.write_xml(tmp_path / "spoilt.xml", case.spoilt)
    space, goals = Space(file, {}, case.workload.nodes), [*map(parse_goal, case.goals)]
    tuning = tune(space, goals, here(case.workload), cases.HEARTBEAT, Effort(20))
    config = load_config(file, overrides=tuning.overrides)
    assert cases.meets(case.goals, cases.played(config, case.workload))
