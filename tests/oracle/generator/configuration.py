"""A scenario's whole configuration, and the edits that its reloads make."""

from __future__ import annotations

from tests.oracle.generator.capacities import share_below, share_cluster
from tests.oracle.generator.cluster_settings import cluster_settings
from tests.oracle.generator.limits import configure
from tests.oracle.generator.mappings import mappings
from tests.oracle.generator.tree import PREFIX, Queue, add_child, grow_tree
from tests.oracle.generator.world import World


class Configuration:
    def __init__(self, world: World) -> None:
        self._world = world
        self._dice = world.dice
        self.root = grow_tree(world)
        share_cluster(world, self.root)
        for queue in self.root.walk():
            configure(world, queue)
        self._settings = cluster_settings(world)
        self._settings |= {PREFIX + key: value for key, value in mappings(world, self.root)}

    def properties(self) -> dict[str, str]:
        return {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in (self._settings | self.root.properties()).items()
        }

    def weighs_by_size(self) -> bool:
        return any("size-based" in key for queue in self.root.walk() for key in queue.settings)

    def spoiled(self) -> dict[str, str]:
        """The properties with one edit that Hadoop usually refuses. The edit is not kept."""
        leaf = self._dice.choice(self.root.leaves())
        assert leaf.parent
        siblings = ",".join(child.name for child in leaf.parent.children if child is not leaf)
        key, value = self._dice.pick(
            (f"{leaf.path}.capacity", "150"),
            (f"{leaf.path}.capacity", "3"),
            (f"{leaf.path}.maximum-capacity", "120"),
            (f"{leaf.path}.state", "PAUSED"),
            (f"{leaf.path}.queues", "new"),
            (f"{leaf.path}.maximum-allocation-mb", "1000000"),
            (f"{leaf.path}.user-settings.u0.weight", "-1"),
            (f"{leaf.parent.path}.queues", siblings or "other"),
        )
        return self.properties() | {PREFIX + key: value}

    def reshare(self) -> None:
        share_below(self._world, self._any_parent())

    def change_limits(self) -> None:
        for leaf in self._dice.some(self.root.leaves(), 1, 3):
            kept = {key: value for key, value in leaf.settings.items() if _is_for_good(key)}
            configure(self._world, leaf)
            drawn = {key: value for key, value in leaf.settings.items() if not _is_for_good(key)}
            leaf.settings = drawn | kept

    def add_leaf(self) -> Queue:
        parent = self._any_parent()
        leaf = add_child(self._world, parent)
        share_below(self._world, parent)
        configure(self._world, leaf)
        return leaf

    def stop_or_start(self) -> None:
        stopped = [queue for queue in self.root.walk() if _is_stopped(queue)]
        if stopped and self._dice.chance(0.4):
            for queue in stopped:
                queue.settings["state"] = "RUNNING"
            return
        pool = self.root.leaves() if self._dice.chance(0.8) else self.root.children
        subtree = list(self._dice.choice(pool).walk())
        if not any(queue.auto for queue in subtree):  # A refusal there would leave a queue behind.
            for queue in subtree:
                queue.settings["state"] = "STOPPED"

    def removable_leaves(self) -> list[Queue]:
        """A first child stays, because it may be the only one to reach a partition."""
        return [
            leaf
            for leaf in self.root.leaves()
            if leaf.parent and leaf in leaf.parent.children[1:]
            if _is_stopped(leaf) and not leaf.pinned
        ]

    def remove(self, leaf: Queue) -> None:
        assert leaf.parent
        leaf.parent.children.remove(leaf)
        share_below(self._world, leaf.parent)

    def _any_parent(self) -> Queue:
        return self._dice.choice([queue for queue in self.root.walk() if queue.children])


def _is_for_good(key: str) -> bool:
    """Hadoop refuses to lower a maximum allocation, and `Script.submit` minds the size's weight."""
    return "-allocation" in key or "size-based" in key


def _is_stopped(queue: Queue) -> bool:
    return queue.settings.get("state") == "STOPPED"
