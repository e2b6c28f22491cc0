"""Adds labels, selectors and topology to a case's calls, and checks where its tasks start."""

from __future__ import annotations

from attrs import evolve

from tests.generated.steps import call
from tests.placement.whereabouts import Whereabouts

RELABEL_CHANCE = 0.08
SUBMISSIONS = ("submit_application", "recover_application")


def with_places(step, choices, nodes):
    """The call with more options, at times after a change of labels on one of `nodes`."""
    if choices is None:
        yield step
        return
    # A fork may be taken after the change, and forgets the ended container that an update names.
    if step.method not in ("add_node", "update") and choices.chance(RELABEL_CHANCE):
        yield call("set_node_labels", choices.dice.choice(nodes), choices.labels())
    more = {}
    if step.method == "add_node":
        more = {"labels": choices.labels()}
    elif step.method in SUBMISSIONS:
        more = choices.topology()
    elif step.method == "request" and (selector := choices.selector()):
        more = {"selector": selector}
    yield evolve(step, options=step.options | more)


class PlaceCheck:
    """From calls and events alone, so this does not rely on the engine's labels."""

    def __init__(self):
        self.where, self.together, self.selectors = Whereabouts(), {}, {}

    def check(self, step, player):
        """Returns the rules to which it held a task."""
        if not player.refusal:
            self._note(step, player.result)
        held = []
        for event in player.events:
            container = event.container
            if container is None or container.is_am:
                continue
            name = event.application.name
            if event.kind in ("released", "lost", "preempted"):
                self.where.ended(name, container.id)
            elif event.kind == "allocated":
                selector, together = self.selectors.get(container.request), self.together[name]
                if step.method != "recover_container":
                    for rule, how in self.where.objections(name, event.node, selector, together):
                        raise AssertionError(f"a task breaks {rule}\n{how}")
                    held += ["selected"] * bool(selector) + ["kept together"] * bool(together)
                self.where.started(name, container.id, event.node, together)
        return held

    def _note(self, step, result):
        options = step.options
        if step.method == "add_node":
            place = {key: options[key] for key in ("rack", "labels") if key in options}
            self.where.add_node(step.args[0], **place)
        elif step.method == "set_node_labels":
            self.where.labels[step.args[0]] = step.args[1]
        elif step.method in SUBMISSIONS:
            self.together[options["name"]] = options.get("together")
        elif step.method == "request":
            self.selectors[result] = options.get("selector")
