"""The exact text of an edited file, for each way that people lay one out."""

from pathlib import Path
from textwrap import dedent

import pytest

from capsched import InputError
from capsched.config.editing import edited, scheduler_conf
from tests.config.editing.judge import PREFIX, changed_lines


@pytest.fixture
def diff(write):
    """The lines that go and come when a file is edited."""

    def diff(name, text, overrides):
        path = write(name, text)
        places = changed_lines(path.read_bytes(), edited(path, overrides).files[path])
        return [
            sign + line.rstrip("\n").replace(PREFIX, "…")
            for place in places
            for sign, lines in zip("-+", place, strict=True)
            for line in lines
        ]

    return diff


def line(name, value):
    return f"<property><name>{PREFIX}{name}</name><value>{value}</value></property>"


def xml(*more):
    lines = [line("root.queues", "a,b"), line("root.a.capacity", 50) + " <!-- agreed -->"]
    lines += [line("root.b.capacity", 50), *more]
    return "<configuration>\n" + "".join(f"\t{each}\n" for each in lines) + "</configuration>\n"


def short(text):
    return text.replace(PREFIX, "…")


def test_a_new_property_follows_its_queue_and_looks_like_it(diff):
    assert diff("q.xml", xml(), {"root.a.user-limit-factor": "2"}) == [
        "+\t" + short(line("root.a.user-limit-factor", 2))
    ]


def test_a_property_in_a_comment_is_not_the_one_to_change(diff):
    text = xml(f"<!-- {line('root.b.priority', 1)} -->", line("root.b.priority", "<![CDATA[2]]>"))
    assert diff("q.xml", text, {"root.b.priority": "3"})[1:] == [
        "+\t" + short(line("root.b.priority", 3))
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('<property name="{}" value="1"/>', '<property name="{}" value="3"/>'),
        ("<property><name>{}</name><value/></property>", None),
        ("<property><name>{}</name></property>", None),
    ],
)
def test_each_form_of_a_property_keeps_its_form(diff, old, new):
    name = f"{PREFIX}root.b.priority"
    new = new.format(name) if new else line("root.b.priority", 3)
    assert diff("q.xml", xml(old.format(name)), {name: "3"})[1:] == ["+\t" + short(new)]


def test_of_two_properties_the_one_that_counts_changes_and_both_can_go(diff):
    text = xml(line("root.b.priority", 1), line("root.b.priority", 2))
    changed = diff("q.xml", text, {"root.b.priority": "3"})
    assert changed[0] == "-\t" + short(line("root.b.priority", 2))
    assert [each[0] for each in diff("q.xml", text, {"root.b.priority": ""})] == ["-", "-"]


def test_another_spelling_of_the_same_value_changes_nothing(diff):
    assert diff("q.xml", xml(), {"root.a.capacity": "50.0"}) == []


def test_a_value_is_written_in_hadoops_units(diff):
    added = diff("q.xml", xml(), {"preemption.max-wait-before-kill": "2m"})
    assert "max_wait_before_kill</name><value>120000<" in "".join(added)
    assert "monitor.enable</name><value>true<" in "".join(added)


def test_a_declared_encoding_is_kept(tmp_path):
    path = tmp_path / "q.xml"
    old = f'<?xml version="1.0" encoding="ISO-8859-1"?><!-- é -->{xml()}'.encode("latin-1")
    path.write_bytes(old)
    new = edited(path, {"root.a.acl_submit_applications": "zoë,李"}).files[path]
    assert changed_lines(old, new)[0][0] == []
    assert b"<value>zo\xeb,&#26446;</value>" in new


def test_an_included_setting_is_overridden_after_its_include(write, diff):
    write("more.xml", f"<configuration>{line('root.a.priority', 1)}</configuration>")
    text = xml('<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="more.xml"/>')
    assert diff("q.xml", text, {"root.a.priority": "2"}) == [
        "+\t" + short(line("root.a.priority", 2))
    ]
    with pytest.raises(InputError, match=r"q\.xml: cannot take the change to root\.a\.priority"):
        diff("q.xml", text, {"root.a.priority": ""})


def test_in_a_folder_each_setting_goes_to_its_own_file(write):
    queues, site = (
        write("capacity-scheduler.xml", xml()),
        write("yarn-site.xml", "<configuration/>"),
    )
    overrides = {"monitor.enable": "true", "root.a.priority": "1"}
    both = edited(site.parent, overrides)
    assert (b"monitor.enable" in both.files[site], both.notes) == (True, ())
    assert b"monitor.enable" not in both.files[queues]
    one = edited(site.parent, overrides, main_only=True)
    assert b"monitor.enable" in one.files[queues]
    assert [note.code for note in one.notes] == ["yarn-site"]


def test_lines_of_names_and_values_keep_their_prefix(diff):
    text = """
        # queues
        CAPACITY_CONF_yarn_scheduler_capacity_root_queues=a
        CAPACITY_CONF_yarn_scheduler_capacity_root_a_capacity="100"
        """
    assert diff("hadoop.env", text, {"root.a.user-limit-factor": "2"}) == [
        '+CAPACITY_CONF_yarn_scheduler_capacity_root_a_user___limit___factor="2"'
    ]


YAML = """
    preemption:
      policy: reclaim   # for now
    queues:
      prod:
        capacity: '60'  # agreed
        queues:
          etl: &half {capacity: 50, maximum_capacity: 80}
          web: *half
      dev:
        <<: *half
        capacity: 40
    """


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (
            {"root.prod.capacity": "70", "root.dev.capacity": "30"},
            [
                *("-    capacity: '60'  # agreed", "+    capacity: '70'  # agreed"),
                *("-    capacity: 40", "+    capacity: 30"),
            ],
        ),
        ({"root.prod.priority": "1"}, ["+    priority: 1"]),
        ({"root.dev.maximum-capacity": "90"}, ["+    maximum_capacity: 90"]),
        ({"root.dev.maximum-capacity": ""}, ["-    <<: *half"]),
        ({"preemption.max-wait-before-kill": "30s"}, ["+  max-wait-before-kill: 30s"]),
        ({"monitor.enable": "false"}, ["+monitor.enable: false"]),
        ({"root.dev.acl_submit_applications": "*"}, ['+    acl-submit-applications: "*"']),
        (
            {"root.prod.etl.maximum-capacity": "90"},
            [
                "-      etl: &half {capacity: 50, maximum_capacity: 80}",
                "-      web: *half",
                "+      etl: &half {capacity: 50, maximum_capacity: 90}",
                "+      web: {capacity: 50, maximum_capacity: 80}",
                "+    maximum_capacity: 80",
            ],
        ),
        (
            {"root.queues": "prod,dev,new", "root.new.capacity": "0"},
            ["+  new: {capacity: 0}"],
        ),
    ],
)
def test_queue_yaml(diff, overrides, expected):
    assert diff("q.yaml", YAML, overrides) == expected


def test_an_anchor_goes_only_once_its_aliases_are_spelt_out(diff):
    text = "queues:\n  a: {capacity: &half 50}\n  b: {capacity: *half}\n  c: {capacity: 0}\n"
    assert diff("q.yaml", text, {"root.a.capacity": "40", "root.c.capacity": "10"})[3:] == [
        *("+  a: {capacity: 40}", "+  b: {capacity: 50}", "+  c: {capacity: 10}")
    ]


def test_json_stays_json(diff):
    text = '{\n\t"queues": {\n\t\t"a": {\n\t\t\t"capacity": 100\n\t\t}\n\t}\n}\n'
    assert diff("q.json", text, {"root.a.ordering-policy": "fair"})[1:] == [
        *('+\t\t\t"capacity": 100,', '+\t\t\t"ordering-policy": "fair"')
    ]


MANIFESTS = """
    kind: Queue
    metadata:
      name: a
    spec:
      capability:
        cpu: "8"
        memory: 16384Mi  # two nodes
    ---
    ---
    kind: Queue
    metadata:
      name: b
    """


def test_a_manifest_keeps_the_spelling_of_amounts_that_stay(diff):
    overrides = {"root.a.maximum-capacity": "{vcores: 12, memory: 16Gi}"}
    assert diff("q.yaml", MANIFESTS, overrides) == ['-    cpu: "8"', '+    cpu: "12"']


def test_beside_a_new_deserved_amount_a_sibling_states_its_weight(diff):
    assert diff("q.yaml", MANIFESTS, {"root.a.deserved": "{cpu: 2}"}) == [
        *("+  deserved:", "+    cpu: 2", "+spec:", "+  weight: 1")
    ]


@pytest.mark.parametrize(
    "change", ["root.a.user-limit-factor=2", "root.a.capacity=1.5w", "backfill=no"]
)
def test_what_a_manifest_cannot_say_is_refused(diff, change):
    with pytest.raises(InputError, match="no field of a Volcano Queue"):
        diff("q.yaml", MANIFESTS, dict([change.split("=")]))


def test_the_request_for_hadoops_api():
    overrides = {
        "root.queues": "default,prod,dev,new",
        "root.new.capacity": "0",
        "root.dev.maximum-capacity": "",
        "maximum-applications": "50",
        "maximum-allocation-mb": "4096",
    }
    body, notes = scheduler_conf(
        Path(__file__).parents[3] / "conf/capacity-scheduler.xml", overrides
    )
    expected = f"""
        <sched-conf>
          <add-queue><queue-name>root.new</queue-name>
            <params><entry><key>capacity</key><value>0</value></entry></params></add-queue>
          <update-queue><queue-name>root.dev</queue-name>
            <params><entry><key>maximum-capacity</key></entry></params></update-queue>
          <global-updates>
            <entry><key>{PREFIX}maximum-applications</key><value>50</value></entry>
          </global-updates>
        </sched-conf>"""
    assert "".join(body.split()) == "".join(dedent(expected).split())
    assert notes[0].message.endswith("yarn-site.xml: yarn.scheduler.maximum-allocation-mb=4096")
