"""What Spark asks of YARN, by an application's properties."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Final

from capsched.diagnosis.resource_manager.document import Document
from capsched.model.java import INT_MAX
from capsched.model.quantity import MEMORY, VCORES

_SIZE: Final = re.compile(r"(\d{1,18}) ?(?:([kmgtp])b?|(b))?", re.ASCII)
_LEAST_OVERHEAD: Final = 384  # MB
_PROFILE_MEMORY: Final = ("memory", "memoryOverhead", "offHeap", "pyspark.memory")


class Settings:
    """Amounts are in MB, millicores and counts. Defaults are Spark's on YARN."""

    def __init__(self, properties: Document) -> None:
        self.properties = properties
        master = properties.text("spark.master")
        self.is_local = master.startswith("local")
        self.is_cluster_mode = "cluster" in (
            properties.text("spark.submit.deployMode"),
            master.removeprefix("yarn-"),
        )
        self._is_dynamic = properties.flag("spark.dynamicAllocation.enabled")

    @property
    def starts_with_executors(self) -> bool:
        keys = ("dynamicAllocation.initialExecutors", "dynamicAllocation.minExecutors")
        return not self._is_dynamic or any(map(self._count, (*keys, "executor.instances")))

    def executors_for(self, tasks: int, cores: int) -> int:
        """How many it wants of use to these pending and running tasks, with `cores` in each."""
        slots = max(1, cores // max(1, self._count("task.cpus")))
        if not self._is_dynamic:
            return min(math.ceil(tasks / slots), self._count("executor.instances", 2))
        ratio = self.properties.number("spark.dynamicAllocation.executorAllocationRatio", 1)
        most = self._count("dynamicAllocation.maxExecutors", INT_MAX)
        return min(math.ceil(tasks * ratio / slots), most)

    def am(self) -> dict[str, int]:
        """In client mode the driver is outside the cluster."""
        role = "driver" if self.is_cluster_mode else "yarn.am"
        heap = self._megabytes(f"{role}.memory", 1024 if self.is_cluster_mode else 512)
        return {
            **self._others(role),
            MEMORY: heap + self._overhead(role, heap),
            VCORES: 1000 * self._count(f"{role}.cores", 1),
        }

    def executor(self, profile: Mapping[str, int], cores: int) -> dict[str, int]:
        """What a resource profile leaves out is as in the properties."""
        heap = profile.get("memory", self._megabytes("executor.memory", 1024))
        memory = {"memory": heap, "memoryOverhead": self._overhead("executor", heap)}
        if self.properties.flag("spark.memory.offHeap.enabled"):
            memory["offHeap"] = self._megabytes("memory.offHeap.size", 0, bare="b")
        memory |= {name: profile[name] for name in _PROFILE_MEMORY if name in profile}
        python = memory.pop("pyspark.memory", self._megabytes("executor.pyspark.memory", 0))
        others = {k: v for k, v in profile.items() if k not in (*_PROFILE_MEMORY, "cores")}
        return {
            **self._others("executor"),
            **others,
            MEMORY: sum(memory.values()) + python * self.properties.flag("spark.yarn.isPython"),
            VCORES: 1000 * cores,
        }

    def _overhead(self, role: str, heap: int) -> int:
        factor = self.properties.number(f"spark.{role}.memoryOverheadFactor", 0.1)
        least = self._megabytes(f"{role}.minMemoryOverhead", _LEAST_OVERHEAD)
        before_2_3 = self._megabytes(f"yarn.{role}.memoryOverhead", max(int(heap * factor), least))
        return self._megabytes(f"{role}.memoryOverhead", before_2_3)

    def _others(self, role: str) -> dict[str, int]:
        keys = (
            re.fullmatch(rf"spark\.((?:yarn\.)?{role}\.resource\.(.+)\.amount)", key)
            for key in self.properties.fields
        )
        return {key[2]: self._count(key[1]) for key in keys if key}

    def _count(self, key: str, default: int = 0) -> int:
        return max(0, self.properties.whole(f"spark.{key}", default))

    def _megabytes(self, key: str, default: int, bare: str = "m") -> int:
        if not (text := self.properties.text(f"spark.{key}").strip().lower()):
            return default
        if not (size := _SIZE.fullmatch(text)):
            raise self.properties.wrong(f"spark.{key}", "a size such as 512m or 4g")
        return (int(size[1]) << 10 * "bkmgtp".index(size[2] or size[3] or bare)) >> 20
