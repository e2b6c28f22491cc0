"""Compiles the engine's hot modules with mypyc where that is possible. The rest is in setup.cfg.

CAPSCHED_BUILD=pure skips the compiler, and CAPSCHED_BUILD=compiled makes its failure an error.
An editable install is always pure, so that edits take effect.
"""

import os
import sys
import tempfile
from pathlib import Path

from setuptools import Distribution, Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

HOT = {
    "": "arguments",
    "model": "application assignment calculators calendar catalog cluster demand expected "
    "forking history java labels node ranking room shape state timers vector",
    "queues": "activation active admission by_size capacities entitlement formulas leaf limits "
    "ordering parallel parent past_use queue sleepers supposed tree turns users",
    "allocation": "allocator binpacking candidate containers fitting fragmentation heartbeat "
    "ledger locality planner prospects refusals reservation reservations review selector shortage "
    "spreading topology",
    "preemption": "monitor protection verdict",
    "preemption/proportional": "intra_queue policy selection shares",
    "preemption/reclaim": "finder planner rights search supposed victims",
    "core": "audit engine inadmissible lifecycle stranded waiting",
    "handles": "container context handle subscribers",
    "simulation": "agenda heartbeats instants master masters times",
}
C_OPTIONS = [
    "-ffp-contract=off",  # a fused multiply-add would undo the rounding to Hadoop's 32-bit floats
    # GCC takes each of mypyc's error checks to fail one time in ten, and so most code for cold.
    "--param=builtin-expect-probability=100",
    "-fno-plt",
]
WANTED = os.environ.get("CAPSCHED_BUILD", "")


def has_compiler() -> bool:
    """Whether a file that includes Python.h compiles."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "probe.c")
        source.write_text("#include <Python.h>\nPyMODINIT_FUNC PyInit_probe(void) { return 0; }\n")
        command = build_ext(Distribution({"ext_modules": [Extension("probe", [str(source)])]}))
        command.build_lib = command.build_temp = folder
        try:
            command.ensure_finalized()
            command.run()
        except (BaseError, CCompilerError, OSError):
            return False
    return True


def extensions() -> list:
    builds_binaries = {"bdist_wheel", "build", "build_ext", "install"} & set(sys.argv)
    if WANTED == "pure" or not builds_binaries or (WANTED != "compiled" and not has_compiler()):
        return []
    from mypyc.build import mypycify  # noqa: PLC0415

    paths = [str(Path("capsched", at, f"{name}.py")) for at in HOT for name in HOT[at].split()]
    options = ["--config-file=", "--follow-imports=silent", "--ignore-missing-imports"]
    modules = mypycify([*options, *paths], opt_level="3", debug_level="0", group_name="capsched")
    if os.name != "nt":
        for module in modules:
            module.extra_compile_args = [*module.extra_compile_args, *C_OPTIONS]
    return modules


setup(ext_modules=extensions())
