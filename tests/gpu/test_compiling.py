"""The kernel cache, and what ptxas makes of the kernels."""

import numpy as np
import pytest

pytestmark = pytest.mark.gpu
pytest.importorskip("cupy")

from benchmarks import gpu_resources  # noqa: E402
from gpulinalg._gpu import compile as compiling  # noqa: E402

_KERNEL = ("convert.cu", compiling.instance("convert", np.dtype("float32"), np.dtype("float64"), 4), "90")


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
    monkeypatch.setattr(compiling, "_sources", lambda _: sources | {"index.cuh": sources["index.cuh"] + "\n"})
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


def test_kernels_compile_for_cards_without_asynchronous_copies():
    for kernel in gpu_resources.kernels("float32", [2, 32], ["solve"]):
        assert compiling.compile_kernel(kernel.launch.file, kernel.launch.kernel, "75").image


def _assert_in_registers(kernels, architecture):
    for kernel in kernels:
        usage = gpu_resources.usage(kernel.launch, architecture)
        assert (usage.spilled_bytes, usage.local_bytes) == (0, 0), kernel.name
        assert usage.resident_warps >= 4, kernel.name


@pytest.mark.parametrize("architecture", gpu_resources.CARDS)
@pytest.mark.parametrize(("dtype", "n"), [("float64", 8), ("complex64", 8), ("complex128", 6), ("complex128", 32)])
def test_the_largest_kernels_do_not_spill(dtype, n, architecture):
    _assert_in_registers(gpu_resources.kernels(dtype, [n], ["solve", "inv"]), architecture)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", gpu_resources.CARDS)
@pytest.mark.parametrize("dtype", gpu_resources.DTYPES)
def test_no_kernel_spills(dtype, architecture):
    _assert_in_registers(gpu_resources.kernels(dtype, gpu_resources.SIZES, gpu_resources.OPERATIONS), architecture)
