"""Which configurations Hadoop starts with. `-m oracle` puts the same cases to Hadoop itself."""

import pytest

from capsched.config import load_config
from capsched.model.errors import InputError
from tests.config.support import DOMINANT, HALVES, errors, full_names, hadoop, warning_codes
from tests.oracle.hadoop import Hadoop

VECTORS = {"legacy-queue-mode.enabled": "false"}
ABSOLUTE = {"root.a.capacity": "[memory=4096,vcores=4]", "root.b.capacity": "[memory=1Gi,vcores=1]"}
ONE_CHILD = {"root.a.queues": "x", "root.a.x.capacity": "100"}
MANAGED = {"root.a.auto-create-child-queue.enabled": "true"}
GPU_PARTITION = "accessible-node-labels.gpu"

# name: (properties on top of two halves, the error's code, words of its message)
REFUSED = {
    "no queues": ({"root.queues": ","}, "no-queues", "root has no queues"),
    "short of 100": ({"root.b.capacity": "49.9"}, "capacity-sum", "99.9, not 100: a 50, b 49.9"),
    "children with nothing": ({"root.a.queues": "x"}, "capacity-sum", "add up to 0"),
    "children of a parent with nothing": (
        {**ONE_CHILD, "root.a.capacity": "0", "root.b.capacity": "100"},
        "capacity-sum",
        "none itself",
    ),
    "a partition mentioned by a queue that is gone": (
        {f"root.gone.{GPU_PARTITION}.capacity": "100"},
        "capacity-sum",
        "in partition gpu",
    ),
    "a partition without a setting": ({f"root.a.{GPU_PARTITION}": "50"}, "bad-key", ".capacity"),
    "a percent sign": ({"root.a.capacity": "50%"}, "bad-value", "'50%' is not a capacity"),
    "over 100": ({"root.a.capacity": "150"}, "bad-value", "from 0 to 100"),
    "a space after a weight": ({"root.a.capacity": "2w "}, "bad-value", "no space"),
    "a huge weight": ({"root.a.capacity": "10001w"}, "bad-value", "from 0 to 10000"),
    "a fraction of a unit": ({"root.a.capacity": "[memory=1.5Gi]"}, "bad-value", "whole number"),
    "weights beside percentages": ({"root.a.capacity": "1w"}, "mixed-capacities", "weights (a)"),
    "a percentage after an amount": (
        {"root.a.capacity": "[memory=1024]"},
        "mixed-capacities",
        "absolute amounts (a)",
    ),
    "an amount under a percentage": (
        {**ONE_CHILD, "root.a.x.capacity": "[memory=1024]"},
        "mixed-capacities",
        "make both absolute",
    ),
    "children above an absolute parent": (
        {**ABSOLUTE, **ONE_CHILD, "root.a.x.capacity": "[memory=8192]"},
        "above-maximum",
        "children of root.a",
    ),
    "an amount above its maximum": (
        {**ABSOLUTE, "root.a.maximum-capacity": "[memory=2048,vcores=8]"},
        "above-maximum",
        "above its maximum",
    ),
    "a weight as a maximum": (
        {**VECTORS, "root.a.maximum-capacity": "[memory=50%,vcores=2w]"},
        "bad-value",
        "not a weight",
    ),
    "a running child of a stopped parent": (
        {**ONE_CHILD, "root.a.state": "STOPPED", "root.a.x.state": "RUNNING"},
        "state",
        "while root.a is STOPPED",
    ),
    "a space before a state": ({"root.a.state": " RUNNING"}, "bad-value", "' RUNNING'"),
    "fair on a parent": ({"root.ordering-policy": "fair"}, "bad-value", "a parent queue"),
    "utilization on a leaf": ({"root.a.ordering-policy": "utilization"}, "bad-value", "a leaf"),
    "a partition that the parent lacks": (
        {**ONE_CHILD, "root.a.accessible-node-labels": " ", "root.a.x.accessible-node-labels": "*"},
        "partition-access",
        "its parent cannot",
    ),
    "a default partition out of reach": (
        {"root.a.accessible-node-labels": "ssd", "root.a.default-node-label-expression": "gpu"},
        "partition-access",
        "gpu",
    ),
    "containers above the cluster's": (
        {"root.a.maximum-allocation-mb": "16384"},
        "allocation-range",
        "16 GiB",
    ),
    "Gi in a maximum allocation": ({"root.a.maximum-allocation": "memory=4Gi"}, "bad-value", "4G"),
    "a minimum allocation above the maximum": (
        {"yarn.scheduler.minimum-allocation-mb": "9000"},
        "allocation-range",
        "8192",
    ),
    "a user weight above 100 / minimum percent": (
        {"root.user-settings.alice.weight": "1.5", "root.b.minimum-user-limit-percent": "50"},
        "user-weight",
        "alice in root.a",
    ),
    "a default lifetime above the maximum": (
        {"root.maximum-application-lifetime": "10", "root.a.default-application-lifetime": "20"},
        "lifetime",
        "20 s",
    ),
    "a priority ACL for nobody": (
        {"root.a.acl_application_max_priority": "[max_priority=1]"},
        "bad-value",
        "a user or a group",
    ),
    "GPUs with the default calculator": ({"yarn.resource-types": "gpu"}, "calculator", "dominant"),
    "a calculator by its short name": ({"resource-calculator": "dominant"}, "bad-value", DOMINANT),
    "a mapping to no queue": ({"queue-mappings": "u:al:c"}, "mapping-rule", "no queue named c"),
    "a mapping to a parent": ({**ONE_CHILD, "queue-mappings": "u:al:a"}, "mapping-rule", "parent"),
    "a mapping below a leaf": ({"queue-mappings": "u:%user:a.%user"}, "mapping-rule", "is a leaf"),
    "a mapping to a shared name": (
        {"root.a.queues": "b", "root.a.b.capacity": "100", "queue-mappings": "u:al:b"},
        "mapping-rule",
        "several queues",
    ),
    "broken JSON": (
        {"mapping-rule-format": "json", "mapping-rule-json": "{"},
        "bad-value",
        "not valid JSON",
    ),
    "an absolute template under a percentage": (
        {**MANAGED, "root.a.leaf-queue-template.capacity": "[memory=1024]"},
        "mixed-capacities",
        "template",
    ),
    "a reservable parent": ({"root.reservable": "true"}, "bad-value", "only a leaf"),
}

# name: (properties on top of two halves, the code of its warning if it has one)
ACCEPTED = {
    "a sum within 0.05": ({"root.b.capacity": "50.04"}, None),
    "Java's numbers": ({"root.a.capacity": " 5e1f\n", "root.a.priority": "0x10"}, None),
    "a zero sum where it is allowed": (
        {"root.a.queues": "x", "root.a.allow-zero-capacity-sum": "true"},
        None,
    ),
    "percentages under weights": (
        {**ONE_CHILD, "root.a.capacity": "1w", "root.b.capacity": "3w"},
        None,
    ),
    "any mix outside the legacy mode": (
        {**VECTORS, "root.a.capacity": "[memory=50%,vcores=2w]", "root.b.capacity": "1w"},
        None,
    ),
    "settings that are not the scheduler's": ({"yarn.log-aggregation-enable": "true"}, None),
    "an amount after a percentage": ({"root.b.capacity": "[memory=1024]"}, "mixed-capacities"),
    "a capacity above its maximum": ({"root.a.maximum-capacity": "40"}, "above-maximum"),
    "more memory but fewer cores than the maximum": (
        {
            **ABSOLUTE,
            "resource-calculator": DOMINANT,
            "root.a.maximum-capacity": "[memory=2048,vcores=8]",
        },
        "above-maximum",
    ),
    "an absolute maximum on a percentage": ({"root.a.maximum-capacity": "[memory=1]"}, "no-effect"),
    "nonsense for root's capacity": ({"root.capacity": "all"}, "no-effect"),
    "nonsense where a parent does not look": ({"root.user-limit-factor": "many"}, "no-effect"),
    "nonsense for a queue that is gone": ({"root.c.capacity": "many"}, "unknown-queue"),
    "nonsense in a template": (
        {**MANAGED, "root.a.leaf-queue-template.user-limit-factor": "many"},
        "bad-value",
    ),
    "a template above its parent's maximum": (
        {
            **ABSOLUTE,
            **MANAGED,
            "root.a.maximum-capacity": "[memory=4096,vcores=4]",
            "root.a.leaf-queue-template.capacity": "[memory=8192,vcores=8]",
        },
        "above-maximum",
    ),
    "yes for true": ({"root.a.disable_preemption": "yes"}, "misread-value"),
    "an AM percent of 20": ({"maximum-am-resource-percent": "20"}, "odd-value"),
    "a queue listed twice": ({"root.queues": "a,a", "root.b.capacity": "0"}, "queue-name"),
    "ACLs that are switched off": ({"root.acl_submit_applications": " "}, "acls-disabled"),
    "creation among percentages": (
        {"root.auto-queue-creation-v2.enabled": "true"},
        "auto-creation",
    ),
    "the reservation system": ({"root.a.reservable": "true"}, "not-supported"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused_for_its_true_cause(name):
    properties, code, words = REFUSED[name]
    (problem,) = errors(hadoop, properties)
    assert problem.code == code
    assert words in problem.message


@pytest.mark.parametrize("name", ACCEPTED)
def test_accepted(name):
    properties, code = ACCEPTED[name]
    codes = warning_codes(hadoop(properties))
    assert code in codes if code else not codes


def test_every_error_is_given_at_once():
    problems = errors(
        hadoop, {"root.a.capacity": "40", "root.b.state": "PAUSED", "node-locality-delay": "x"}
    )
    assert sorted(problem.code for problem in problems) == ["bad-value"] * 2 + ["capacity-sum"]


def refusal_codes(path):
    try:
        load_config(path)
    except InputError as error:
        return {problem.code for problem in error.problems}
    return set()


def test_real_configurations_load_or_name_their_fault(shared_data):
    verdicts = {folder.name: refusal_codes(folder) for folder in (shared_data / "yarn").iterdir()}
    assert {name: codes for name, codes in verdicts.items() if codes} == {
        "1131103319--hadoop-3.4.1-src--4": {"bad-value"},  # fair ordering on a parent
        "zhengxle--hadoop-scheduler-config": {"bad-value"},  # the same
        "steveloughran--clusterconfigs--1": {"capacity-sum"},
        "teralex79--hadoop--2": {"capacity-sum"},
    }


@pytest.mark.oracle
def test_hadoop_gives_the_same_verdicts():
    with Hadoop() as oracle:
        refused = [
            name
            for name, (properties, *_) in (REFUSED | ACCEPTED).items()
            if "refused" in oracle.run({"properties": full_names(HALVES | properties), "calls": []})
        ]
    assert refused == list(REFUSED)


@pytest.mark.oracle
def test_hadoop_refuses_the_same_real_configurations(shared_data):
    with Hadoop() as oracle:
        for folder in (shared_data / "yarn").iterdir():
            result = oracle.run({"folder": str(folder), "calls": []})
            assert ("refused" in result) == bool(refusal_codes(folder)), folder.name
