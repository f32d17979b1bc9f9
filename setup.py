"""Builds the Cython extensions in pyx/, and ships cuda/ as gpulinalg._gpu's data.

pyx/core/x.pyx becomes gpulinalg._core.x, a family's pyx/lu/x.pyx becomes gpulinalg._ops.lu.x, and the rest go to
gpulinalg._cpu. A source's first line may ask for several builds, whose names then end in what they were built for.
"""

import os
import platform
import re
import sys
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

GENERATED = Path("build/generated")
WORKERS = min(os.cpu_count() or 1, 8)
DTYPES = {
    "_float32": ["-DREAL_BYTES=4", "-DPLANES=1"],
    "_float64": ["-DREAL_BYTES=8", "-DPLANES=1"],
    "_complex64": ["-DREAL_BYTES=4", "-DPLANES=2"],
    "_complex128": ["-DREAL_BYTES=8", "-DPLANES=2"],
}
VARIANTS = {
    "# Built for each dtype and instruction set.": DTYPES,
    "# Built for each instruction set.": {"": ["-ftree-vectorize", "-fno-trapping-math"]},  # no result changes
}
X86 = {"avx2": ["avx2", "fma"], "avx512": ["avx512f", "avx512dq", "avx512vl", "avx512bw", "fma"]}
FLAGS = [
    "-O3",
    "-g0",
    "-ffp-contract=off",  # products are fused only where the source says so, so that all kernels give the same bits
    "-fno-tree-vectorize",
    "-fno-inline-functions-called-once",  # in one huge function, the inner loops would run out of registers
    "-fno-math-errno",
    "-fno-strict-aliasing",
    "-fno-wrapv",
    "-Wno-unused-function",
]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
}


def instruction_sets() -> dict[str, list[str]]:
    """A wheel gets all. An editable install gets its machine's best, and a quick build of the baseline."""
    every = {"baseline": []}
    if platform.machine() == "x86_64":
        every |= {name: [f"-m{feature}" for feature in features] for name, features in X86.items()}
    asked = os.environ.get("GPULINALG_BUILD_ISA") or ("all" if "bdist_wheel" in sys.argv else "native")
    if asked not in ("all", "native"):
        return {name: every[name] for name in asked.split(",")}
    cpus = Path("/proc/cpuinfo")
    if asked == "all" or len(every) == 1 or not cpus.exists():
        return every
    here = set(cpus.read_text().split())
    best = [name for name, features in X86.items() if here.issuperset(features)][-1:]
    return {"baseline": ["-O1", "-DQUICK_BUILD"] if best else []} | {name: every[name] for name in best}


def installed_name(module: str) -> str:
    _, folder, name = module.split(".")
    package = "_core" if folder == "core" else f"_ops.{folder}" if Path("gpulinalg/_ops", folder).is_dir() else "_cpu"
    return f"gpulinalg.{package}.{name}"


def builds(module: str, translated: Path) -> list[Extension]:
    """Compile the C under each of its names, with the extensions that it cimports renamed alike."""
    variants = {"": []}
    if KINDS[module]:
        variants = {
            f"{dtype}_{isa}": [*dtype_flags, *isa_flags]
            for dtype, dtype_flags in KINDS[module].items()
            for isa, isa_flags in instruction_sets().items()
        }
    extensions = []
    for suffix, flags in variants.items():

        def rename(found: re.Match[str], suffix: str = suffix) -> str:
            ending = suffix if KINDS[found[1]] is DTYPES else "_" + suffix.rpartition("_")[2]
            return f'"{installed_name(found[1])}{ending if KINDS[found[1]] else ""}'

        name, source = installed_name(module) + suffix, translated.with_stem(f"{translated.stem}{suffix}_named")
        text = re.sub(rf'"({"|".join(map(re.escape, KINDS))})\b', rename, translated.read_text())
        text = text.replace(f"PyInit_{translated.stem}", f"PyInit_{translated.stem}{suffix}")
        if not source.exists() or source.read_text() != text:
            source.write_text(text)
        options = {"include_dirs": ["pyx/simd", np.get_include()], "depends": ["pyx/simd/simd.h"]}
        macros = [("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")]
        extensions.append(
            Extension(name, [str(source)], define_macros=macros, extra_compile_args=FLAGS + flags, **options)
        )
    return extensions


SOURCES = {".".join(path.with_suffix("").parts): path for path in sorted(Path("pyx").glob("*/*.pyx"))}
KINDS = {module: VARIANTS.get(path.read_text().partition("\n")[0]) for module, path in SOURCES.items()}

if __name__ == "__main__":
    sources = [Extension(module, [str(path)]) for module, path in SOURCES.items()]
    translated = cythonize(
        sources, build_dir=str(GENERATED), include_path=["."], compiler_directives=DIRECTIVES, nthreads=WORKERS
    )
    setup(
        packages=[*find_packages(include=["gpulinalg*"]), "gpulinalg._gpu.cuda"],
        package_dir={"gpulinalg._gpu.cuda": "cuda"},
        package_data={"": ["py.typed", "*.pyi"], "gpulinalg._gpu.cuda": ["*/*.cu", "*/*.cuh"]},
        include_package_data=False,
        ext_modules=[build for source in translated for build in builds(source.name, Path(source.sources[0]))],
        # Also in place: in the checkout, Python finds the source tree before the installed package.
        options={"build_ext": {"inplace": True, "parallel": WORKERS}},
    )
