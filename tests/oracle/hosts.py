"""Imports nothing of capsched, because the benchmark also uses it on earlier releases."""

from __future__ import annotations

from typing import Any


class Hosts(dict):
    """The oracle's names for the nodes. Their hashes decide which reservation Hadoop drops."""

    def __init__(self, calls: list[dict[str, Any]]) -> None:
        self.nodes: dict[str, str] = {}
        for call in calls:
            named = [call["node"]] if "node" in call else []
            named += [*call.get("nodes", ()), *call.get("add", ()), *call.get("remove", ())]
            for name in named + [container["node"] for container in call.get("containers", ())]:
                self[name]

    def __missing__(self, name: str) -> str:
        if name.startswith("/"):  # a rack
            return name
        n = len(self) + 1
        host = self[name] = f"127.{n >> 16}.{n >> 8 & 255}.{n & 255}:8041"
        self.nodes[host] = name
        return host
