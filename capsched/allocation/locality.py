"""Delay scheduling: a request lets heartbeats pass for a while, in the hope of a closer node."""

from __future__ import annotations

from typing import Final

from capsched.config.schema import Locality
from capsched.model.application import Ask, Places
from capsched.model.assignment import ANYWHERE, ON_NODE, ON_RACK
from capsched.model.java import float32, ratio32
from capsched.model.node import Node

DECLINED: Final = -1  # the application leaves the node to others
NEXT_REQUEST: Final = -2  # the request leaves it to the application's next one


def closeness(ask: Ask, node: Node, nodes: int, delays: Locality, is_reserved: bool) -> int:
    """How close the node is, if the request accepts that by now. `nodes` counts the cluster's."""
    places = ask.places
    if places is None:
        return ANYWHERE
    if node.name in places.rackless and node.name in places.nodes:
        return ON_NODE
    if node.rack in places.racks:
        if node.name in places.nodes:
            return ON_NODE
        if ask.strict_racks:
            return NEXT_REQUEST
        if ask.opportunities > min(nodes, delays.node_delay):
            return ON_RACK
    if not places.relaxed:
        return NEXT_REQUEST
    return (
        ANYWHERE if is_reserved or _has_waited_out_racks(ask, places, nodes, delays) else DECLINED
    )


def _has_waited_out_racks(ask: Ask, places: Places, nodes: int, delays: Locality) -> bool:
    named = len(places.nodes) + len(places.racks)
    if named == 0:
        return True
    if delays.rack_additional_delay > -1:
        return ask.opportunities > min(nodes, delays.node_delay + delays.rack_additional_delay)
    patience = float32(float32(float(ask.count)) * min(ratio32(named, nodes), 1.0))
    return ask.opportunities > min(float(nodes), patience)


def use_up_place(ask: Ask, node: Node, locality: int) -> None:
    """One fewer container is wanted on that node and its rack."""
    places = ask.places
    if places is not None and locality != ANYWHERE:
        _count_down(places.racks, node.rack)
        if locality == ON_NODE:
            _count_down(places.nodes, node.name)


def _count_down(counts: dict[str, int], name: str) -> None:
    count = counts.get(name, 0)
    if count > 1:
        counts[name] = count - 1
    elif count == 1:
        del counts[name]
