"""Builds the Cython extensions in pyx/ into gpulinalg._cpu, and ships cuda/ as gpulinalg._gpu's data."""

import os
import platform
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

GENERATED = Path("build/generated")
PLAIN = ["allocator", "blas_threads", "features", "job", "lapack", "outer", "pool", "route"]

# Sources that are built once for each instruction set and variant, as <source>_<variant>_<instruction set>.
DTYPES = {
    "float32": ["-DREAL_BYTES=4", "-DPLANES=1"],
    "float64": ["-DREAL_BYTES=8", "-DPLANES=1"],
    "complex64": ["-DREAL_BYTES=4", "-DPLANES=2"],
    "complex128": ["-DREAL_BYTES=8", "-DPLANES=2"],
}
PLAIN_LOOPS = {"any": ["-ftree-vectorize", "-fno-trapping-math"]}  # for the compiler to vectorise; no result changes
VECTORISED: dict[str, dict[str, list[str]]] = {
    "contract": PLAIN_LOOPS,
    "exact": PLAIN_LOOPS,
    "kernels": DTYPES,
    "pivots": PLAIN_LOOPS,
    "ranges": PLAIN_LOOPS,
}

INSTRUCTION_SETS: dict[str, list[str]] = {"baseline": []}
if platform.machine() == "x86_64":
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma"]
    INSTRUCTION_SETS["avx512"] = ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mfma"]
if only := os.environ.get("GPULINALG_BUILD_ISA"):  # for quick builds that are not shipped
    INSTRUCTION_SETS = {only: INSTRUCTION_SETS[only]}

# Products are fused only where the source says so, which keeps the bits of a result equal between kernels.
FLAGS = [
    "-O3",
    "-fno-tree-vectorize",
    "-g0",
    "-ffp-contract=off",
    "-fno-inline-functions-called-once",
    "-fno-math-errno",
    "-fno-strict-aliasing",
    "-fno-wrapv",
]
FLAGS += ["-Wno-unused-function"]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
}


def extension(name: str, source: Path, flags: list[str], depends: list[str]) -> Extension:
    return Extension(
        f"gpulinalg._cpu.{name}",
        [str(source)],
        depends=depends,
        include_dirs=["pyx", np.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=FLAGS + flags,
    )


def translate(name: str) -> Extension:
    source = extension(name, Path(f"pyx/{name}.pyx"), [], [])
    (translated,) = cythonize(
        source, build_dir=str(GENERATED), include_path=[".", "pyx"], compiler_directives=DIRECTIVES
    )
    return translated


def builds(name: str) -> list[Extension]:
    """Translate a source once, and compile the C under each name with that name's flags."""
    translated = Path(translate(name).sources[0])
    depends = [str(translated), *map(str, Path("pyx").glob("*.h"))]
    extensions = []
    for variant, variant_flags in VECTORISED[name].items():
        for instruction_set, flags in INSTRUCTION_SETS.items():
            alias = f"{name}_{variant}_{instruction_set}"
            source = translated.with_name(f"{alias}.c")
            if not source.exists():
                source.write_text(f'#define PyInit_{name} PyInit_{alias}\n#include "{translated.name}"\n')
            extensions.append(extension(alias, source, flags + variant_flags, depends))
    return extensions


setup(
    packages=[*find_packages(include=["gpulinalg*"]), "gpulinalg._gpu.cuda"],
    package_dir={"gpulinalg._gpu.cuda": "cuda"},
    package_data={"gpulinalg": ["py.typed"], "gpulinalg._cpu": ["*.pyi"], "gpulinalg._gpu.cuda": ["*.cu", "*.cuh"]},
    include_package_data=False,
    ext_modules=[*map(translate, PLAIN), *(build for name in VECTORISED for build in builds(name))],
    # Also in place: in the checkout, Python finds the source tree before the installed package.
    options={"build_ext": {"inplace": True, "parallel": min(os.cpu_count() or 1, 8)}},
)
