"""The kernel cache, and what ptxas makes of the kernels."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpulinalg as gl
from gpulinalg._core import route

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")

from gpulinalg._gpu import compile as compiling  # noqa: E402
from gpulinalg._gpu.fused import Launch  # noqa: E402
from gpulinalg._gpu.tiling import Shape  # noqa: E402
from tests.gpu import ptxas  # noqa: E402

_KERNEL = ("common/convert.cu", compiling.instance("convert", np.dtype("float32"), np.dtype("float64"), 4), "90")
_FAMILIES = {"triangular": "solve_triangular", "lu": "solve", "cholesky": "solve_pos"}  # and a call of each
_EIGH = {
    "thread": "EighInThread<float, 4>, 1, true",
    "team": "EighInTeam<double, 0>, 32, true",
    "library": "EighAroundLibrary<float, double>, 32, false",
}
_STEPS = {
    "triangular": ["each_member<InspectDiagonal, 8"],
    "lu": [
        *(
            f"each_part<{step}"
            for step in ("Measure<&Scales::norm>", "FindPositions", "Screen<4>", "ScaleForSquares", "ScaleBack")
        ),
        *(f"each_member<{step}, 256" for step in ("Inspect", "Conclude")),
    ],
    "cholesky": ["each_member<Inspect, 8", "each_part<Mirror", "each_member<Report, 8"],
}
_BANDED = ["per_thread<double, 1, 1, 16, 96, false, 4, 4>", "record_steps<Complex<float>, 1, 1, 16, 96, 4, 4>"]
_BLOCKED = [
    *(
        ("lu/panel.cu", f"factor_panel<{shape}>")
        for shape in ("float, 32, 2", "double, 32, 1", "Complex<double>, 2, 8")
    ),
    ("triangular/substitution.cu", "substitute_rows<double, 32>"),
    ("triangular/substitution.cu", "substitute_columns<Complex<double>, 1024>"),
]


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """The list of NVRTC's runs, with an empty cache."""
    runs, compile_kernel = [], compiling.compile_kernel
    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compiling, "compile_kernel", lambda *kernel: runs.append(kernel) or compile_kernel(*kernel))
    return runs


def test_a_kernel_is_compiled_once_for_each_architecture_and_source(compilations, monkeypatch):
    assert compiling._cached(*_KERNEL)[:2] == compiling._cached(*_KERNEL)[:2]
    assert len(compilations) == 1
    compiling._cached(*_KERNEL[:2], "80")
    sources = compiling._sources(_KERNEL[0])
    monkeypatch.setattr(
        compiling, "_sources", lambda _: sources | {"common/index.cuh": sources["common/index.cuh"] + "\n"}
    )
    compiling._cached(*_KERNEL)
    assert len(compilations) == 3


@pytest.mark.parametrize("damage", [lambda entry: b"", lambda entry: entry[:-9], lambda entry: entry[::-1]])
def test_a_damaged_entry_is_replaced(compilations, tmp_path, damage):
    expected = compiling._cached(*_KERNEL)
    (entry,) = tmp_path.glob("*/*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert compiling._cached(*_KERNEL)[:2] == compiling._cached(*_KERNEL)[:2] == expected[:2]
    assert len(compilations) == 2


def test_a_cache_that_cannot_be_written_fails_no_call(compilations, tmp_path):
    (tmp_path / "gpulinalg").touch()
    assert compiling._cached(*_KERNEL).image.startswith(b"\x7fELF")


def test_kernels_compile_for_the_oldest_card_that_nvrtc_knows():
    """That is sm_50 with NVRTC 12, and sm_75 with NVRTC 13."""
    fused = ptxas.kernels("complex128", [2, 32, 64], _FAMILIES.values())
    kernels = [kernel.launch[:2] for kernel in fused if "Known<>" in kernel.launch.kernel]
    fitted = ptxas.kernels("float32", [36], ["inv", "solve", "inv_pos"])
    kernels += [kernel.launch[:2] for kernel in fitted if "Known<>" not in kernel.launch.kernel]
    kernels += [("drivers/staging.cu", name) for name in ("transfer<double, 4>", "prepare_workspace<4>")] + _BLOCKED
    for family, steps in _STEPS.items():
        kernels += [(f"{family}/staged.cu", f"{step}, double, 4>") for step in steps]
        kernels += [(f"{family}/staged.cu", "redo<Redo, float, 4>")]
    kernels += [("ranges/ranges.cu", f"fill_range<{scalar}, true>") for scalar in ("Half", "long", "Complex<double>")]
    kernels += [("products/contract.cu", "contract<long, long, true, 4>"), _KERNEL[:2]]
    stages = ", ".join(f"Stage<2, 2, 0, 2, 5, {walk}, 0>" for walk in ("DENSE", "SHARED", "WITHIN_MEMBERS"))
    kernels += [("products/tiles.cu", f"multiply<Complex<float>, {stages}, 128, 32, 1, 2, 2, 1, 4>")]
    kernels += [("qr/resident.cu", "resident<Qr<Complex<double>, 4, ALL>, 32, true, 4, Known<>>")]
    kernels += [("banded/per_thread.cu", name) for name in _BANDED]
    kernels += [("banded/per_team.cu", "per_team<float, 256, 4, 4>")]
    kernels += [("banded/per_line.cu", "per_line<float, 1, 1, 4, 4>")]
    kernels += [(f"spectral/eigh_{file}.cu", f"resident<{body}, 4, Known<>>") for file, body in _EIGH.items()]
    kernels += [("spectral/svd.cu", "resident<Svd<double, 2>, 32, true, 4, Known<>>")]
    kernels += [("least_squares/resident.cu", "resident<LeastSquares<float, 32, DECIDE>, 256, false, 4, Known<>>")]
    assert {compiling.SOURCES / file for file, _ in kernels} == set(compiling.SOURCES.glob("*/*.cu"))
    for file, name in kernels:
        assert compiling.compile_kernel(file, name, str(min(compiling.nvrtc.getSupportedArchs()))).image


def test_a_card_older_than_nvrtc_is_told_what_to_install():
    with pytest.raises(gl.DeviceError, match=r"sm_30.*cuda12"):
        compiling.compile_kernel(*_KERNEL[:2], "30")


def test_a_card_newer_than_nvrtc_runs_ptx(compilations, monkeypatch, tmp_path):
    known = compiling.nvrtc.getSupportedArchs()
    older = [architecture for architecture in known if architecture < int(cupy.cuda.Device().compute_capability)]
    if not older:
        pytest.skip("NVRTC knows no older card")
    monkeypatch.setattr(compiling.nvrtc, "getSupportedArchs", lambda: older)
    monkeypatch.setattr(compiling, "_loaded", {})
    route.forget_plans()
    assert_array_equal(gl.det(cupy.asarray([[[1.0, 2], [3, 6]], [[4, 2], [1, 1]]])).get(), [0, 2])
    (entry,) = tmp_path.glob("*/*")
    assert f".target sm_{max(older)}".encode() in entry.read_bytes()


@pytest.mark.parametrize("architecture", ptxas.CARDS)
@pytest.mark.parametrize("scalar", ["float", "Complex<double>"])
@pytest.mark.parametrize("family", _FAMILIES)
def test_the_kernel_that_redoes_the_libraries_work_does_not_spill(family, scalar, architecture):
    launch = Launch(f"{family}/staged.cu", f"redo<Redo, {scalar}, 4>", Shape(1, 256, 0), ())
    _assert_in_registers([ptxas.Kernel(launch.kernel, launch)], architecture)


@pytest.mark.parametrize("architecture", ptxas.CARDS)
def test_the_blocked_kernels_do_not_spill(architecture):
    launches = [Launch(file, name, Shape(1, 256, 0), ()) for file, name in _BLOCKED]
    _assert_in_registers([ptxas.Kernel(launch.kernel, launch) for launch in launches], architecture)


def test_the_resident_driver_does_not_spill():
    """It would if ptxas were left to aim at many blocks for a multiprocessor."""
    launch = Launch("spectral/svd.cu", "resident<Svd<double, 2>, 32, true, 4, Known<>>", Shape(1, 256, 0), ())
    _assert_in_registers([ptxas.Kernel(launch.kernel, launch)], "90")


def _assert_in_registers(kernels, architecture):
    for kernel in {kernel.launch.kernel: kernel for kernel in kernels}.values():
        usage = ptxas.usage(kernel.launch, architecture)
        assert (usage.spilled_bytes, usage.local_bytes) == (0, 0), kernel.name
        assert usage.resident_warps >= 4, kernel.name


@pytest.mark.parametrize(("dtype", "n"), [("float64", 8), ("complex64", 8), ("complex128", 6), ("complex128", 32)])
def test_the_largest_kernels_do_not_spill(dtype, n):
    _assert_in_registers(ptxas.kernels(dtype, [n], [*_FAMILIES.values(), "inv", "inv_pos"]), "90")


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ptxas.CARDS)
@pytest.mark.parametrize("dtype", ptxas.DTYPES)
def test_no_kernel_spills(dtype, architecture):
    _assert_in_registers(ptxas.kernels(dtype, ptxas.SIZES, ptxas.CALLS), architecture)
