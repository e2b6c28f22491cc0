"""Changes as a request to Hadoop's Scheduler Configuration Mutation API."""

from __future__ import annotations

from collections import defaultdict

from lxml import etree

from capsched.config import settings
from capsched.config.editing.changes import Change, Revision
from capsched.config.settings import PREFIX, without_template
from capsched.config.values import listed
from capsched.model.errors import Problem


def scheduler_conf_body(revision: Revision) -> tuple[str, tuple[Problem, ...]]:
    body = etree.Element("sched-conf")
    by_queue: defaultdict[str, list[Change]] = defaultdict(list)
    added, own, of_site = [], [], []
    for change in revision.changes:
        if change.setting.extension:
            own.append(change.key)
        elif not change.property.startswith(PREFIX):
            of_site.append(f"{change.property}={change.as_xml() if change.new else ''}")
        elif change.setting is settings.QUEUES:
            old, new = (change.value(entry) or [] for entry in (change.old, change.new))
            added += [f"{change.path}.{name}" for name in new if name not in old]
            for name in (name for name in old if name not in new):
                etree.SubElement(body, "remove-queue").text = f"{change.path}.{name}"
        else:
            by_queue[without_template(change.path)].append(change)
    for path in dict.fromkeys([*sorted(added, key=lambda path: path.count(".")), *by_queue]):
        if path:
            queue = etree.SubElement(body, "add-queue" if path in added else "update-queue")
            etree.SubElement(queue, "queue-name").text = path
            _entries(etree.SubElement(queue, "params"), by_queue[path], f"{PREFIX}{path}.")
    if by_queue[""]:
        _entries(etree.SubElement(body, "global-updates"), by_queue[""], "")
    messages = {
        "ignored": own and f"the request leaves out what Hadoop lacks: {listed(own)}",
        "yarn-site": of_site and f"besides the request, set in yarn-site.xml: {' '.join(of_site)}",
    }
    notes = tuple(Problem(code, message) for code, message in messages.items() if message)
    return etree.tostring(body, encoding="unicode", pretty_print=True), notes


def _entries(parent: etree._Element, changes: list[Change], prefix: str) -> None:
    """An entry without a value takes the setting out."""
    for change in changes:
        entry = etree.SubElement(parent, "entry")
        etree.SubElement(entry, "key").text = change.property.removeprefix(prefix)
        if change.new is not None:
            etree.SubElement(entry, "value").text = change.as_xml()
