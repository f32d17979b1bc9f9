"""Builds the Cython extensions in pyx/, and ships cuda/ as gpulinalg._gpu's data.

pyx/core/x.pyx becomes gpulinalg._core.x, a family's pyx/lu/x.pyx becomes gpulinalg._ops.lu.x, and the rest go to
gpulinalg._cpu. A source's first line may ask for several builds, whose names then end in what they were built for.
"""

import os
import re
import sys
import sysconfig
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from numpy._core._multiarray_umath import __cpu_features__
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
# With other tunings, GCC takes loads to be so cheap that a sum of products fetches each factor again for every use.
X86_TUNING = ["-mtune=skylake-avx512", "-mprefer-vector-width=512"]
X86 = {  # what NumPy calls each, and its flags
    "avx2": (["AVX2", "FMA3"], ["-mavx2", "-mfma"]),
    "avx512": (["AVX512_SKX"], ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mfma"]),
}
WINDOWS = sys.platform == "win32"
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
    "-Wno-ignored-optimization-argument",  # Clang lacks one of these
]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
    "freethreading_compatible": True,  # so whatever an extension changes after its import needs a guard
}


def instruction_sets(asked: str) -> dict[str, list[str]]:
    """Their flags. "best" is this machine's, and "native" adds a quick build of the baseline, for the tests."""
    every = {"baseline": []}
    # Not Windows, where GCC misaligns wide vectors on the stack.
    if sysconfig.get_platform().endswith("x86_64"):
        every |= {name: [*flags, *X86_TUNING] for name, (_, flags) in X86.items()}
    if asked == "all":
        return every
    if asked in ("best", "native"):
        *_, best = (name for name in every if name not in X86 or all(map(__cpu_features__.get, X86[name][0])))
        return ({"baseline": ["-O1", "-DQUICK_BUILD"]} if asked == "native" else {}) | {best: every[best]}
    if not every.keys() >= set(asked.split(",")):
        sys.exit(f"GPULINALG_BUILD_ISA must be best, native, all, or some of {','.join(every)}; got {asked!r}")
    return {name: every[name] for name in asked.split(",")}


def installed_name(module: str, suffix: str) -> str:
    """That of the module's build which goes with a build for `suffix`."""
    _, folder, name = module.split(".")
    package = "_core" if folder == "core" else f"_ops.{folder}" if Path("gpulinalg/_ops", folder).is_dir() else "_cpu"
    ending = suffix if KINDS[module] is DTYPES else "_" + suffix.rpartition("_")[2] if KINDS[module] else ""
    return f"gpulinalg.{package}.{name}{ending}"


def builds(module: str, translated: Path) -> list[Extension]:
    """Compile the C under each of its names, with the extensions that it cimports renamed alike."""
    variants = {"": []}
    if KINDS[module]:
        variants = {
            f"{dtype}_{isa}": [*dtype_flags, *isa_flags]
            for dtype, dtype_flags in KINDS[module].items()
            for isa, isa_flags in INSTRUCTION_SETS.items()
        }
    pieces = re.split(rf'"({"|".join(map(re.escape, KINDS))})\b', translated.read_text("utf-8"))
    extensions = []
    for suffix, flags in variants.items():
        named = pieces.copy()
        named[1::2] = [f'"{installed_name(other, suffix)}' for other in pieces[1::2]]
        name = installed_name(module, suffix)
        text = "".join(named).replace(f"PyInit_{translated.stem}", f"PyInit_{translated.stem}{suffix}")
        content = f"{text}/* {FLAGS + flags} */\n".encode()  # so that other flags mean a new build
        source = translated.with_stem(f"{translated.stem}{suffix}_named")
        if not source.exists() or source.read_bytes() != content:
            source.write_bytes(content)
        extensions.append(
            Extension(
                name,
                [source.as_posix()],
                include_dirs=["pyx/simd", np.get_include()],
                depends=["pyx/simd/simd.h"],
                define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
                extra_compile_args=FLAGS + flags + (["-DMS_WIN64="] if WINDOWS else []),
                extra_link_args=["-static", "-pthread"] if WINDOWS else [],
            )
        )
    return extensions


ASKED = os.environ.get("GPULINALG_BUILD_ISA") or ("all" if "bdist_wheel" in sys.argv else "best")
INSTRUCTION_SETS = instruction_sets(ASKED)
SOURCES = {".".join(path.with_suffix("").parts): path for path in sorted(Path("pyx").glob("*/*.pyx"))}
KINDS = {module: VARIANTS.get(path.read_text("utf-8").partition("\n")[0]) for module, path in SOURCES.items()}

if __name__ == "__main__":
    sources = [Extension(module, [str(path)]) for module, path in SOURCES.items()]
    translated = cythonize(
        sources, build_dir=str(GENERATED), include_path=["."], compiler_directives=DIRECTIVES, nthreads=WORKERS
    )
    translated.sort(key=lambda source: -os.path.getsize(source.sources[0]))  # so that no long compile comes last
    if ASKED == "best" and {"build_ext", "editable_wheel"} & set(sys.argv):
        # An earlier build for another instruction set would go stale, and the tests would run it.
        for other in {"baseline", *X86} - INSTRUCTION_SETS.keys():
            for built in Path("gpulinalg").rglob(f"*_{other}{sysconfig.get_config_var('EXT_SUFFIX')}"):
                built.unlink()
    setup(
        packages=[*find_packages(include=["gpulinalg*"]), "gpulinalg._gpu.cuda"],
        package_dir={"gpulinalg._gpu.cuda": "cuda"},
        package_data={"": ["py.typed", "*.pyi"], "gpulinalg._gpu.cuda": ["*/*.cu", "*/*.cuh"]},
        include_package_data=False,
        ext_modules=[build for source in translated for build in builds(source.name, Path(source.sources[0]))],
        # Also in place: in the checkout, Python finds the source tree before the installed package.
        options={"build_ext": {"inplace": True, "parallel": WORKERS, "compiler": "mingw32" if WINDOWS else None}},
    )
