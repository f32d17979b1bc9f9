"""`explain`, the thread count, the choice of instruction set, and what an import brings in."""

import math
import os

import numpy as np
import pytest
import threadpoolctl

import gpulinalg as gl
from gpulinalg._cpu import isa, threads
from gpulinalg._cpu.quota import cpu_quota
from tests.support.backends import INSTRUCTION_SETS, each_dtype
from tests.support.cases import each_row, samples_of
from tests.support.layouts import FILLER, blank, same_bits, storage
from tests.support.matrices import general
from tests.support.processes import linux_only, python
from tests.table.row import Scope


@each_row
def test_every_operation_can_be_explained(row):
    sample = samples_of(row, row.dtypes[0], Scope("cpu", thorough=False))[0]
    explanation = gl.explain(row.function, *sample.args, **sample.options)
    assert explanation.device == "cpu"
    assert explanation.strategy in ("looped", "batched", "fused")
    assert str(explanation).endswith(".")
    assert all(part and part in str(explanation) for part in (explanation.kernel, explanation.reason))


def test_explain_names_the_strategy_that_was_asked_for_and_runs_nothing(backend):
    A, out = backend.put(np.zeros((5, 3, 3))), backend.put(blank((5, 3, 3), float))
    explanation = gl.explain(gl.inv, A, out=out, **backend.options)
    assert explanation.device == ("cuda:0" if backend.on_gpu else "cpu")
    assert backend.strategy in ("auto", explanation.strategy)
    assert (storage(backend.get(out)) == FILLER).all()


@each_dtype
def test_auto_gives_the_bits_of_the_strategy_that_explain_names(dtype):
    for shape in [(1, 3, 3), (500, 4, 4), (9, 40, 40), (300, 300)]:
        A = general(shape, dtype)
        assert same_bits(gl.inv(A), gl.inv(A, strategy=gl.explain(gl.inv, A).strategy))


def test_a_named_strategy_is_the_one_that_runs():
    """LAPACK rounds in another order than the fused kernels."""
    A = general((9, 30, 30), float)
    looped, batched, fused = (gl.lu_factor(A, strategy=name) for name in ("looped", "batched", "fused"))
    assert same_bits(looped, batched)
    assert not same_bits(looped, fused)


def test_auto_picks_the_fused_kernels_for_many_small_matrices():
    assert gl.explain(gl.solve, np.ones((10000, 4, 4)), np.ones(4)).strategy == "fused"


def test_explain_names_the_factorisation_as_well_as_the_substitution():
    A, b = np.ones((50, 128, 128)), np.ones(128)
    assert gl.explain(gl.solve, A, b).kernel == "LU in register tiles, then streaming substitution"
    assert gl.explain(gl.solve_triangular, A[0], b, upper=True).kernel == "streaming substitution"


def test_explain_raises_what_the_call_would():
    with pytest.raises(gl.ShapeError, match="solve: "):
        gl.explain(gl.solve, np.eye(3), np.ones(2))
    with pytest.raises(TypeError, match="upper"):
        gl.explain(gl.solve_triangular, np.eye(3), np.ones(3))
    with pytest.raises(TypeError, match="function of gpulinalg"):
        gl.explain(np.linalg.solve, np.eye(3), np.ones(3))


def test_thread_count_is_set_or_refused(use_threads):
    use_threads(np.int64(5))
    for count, error in [(0, ValueError), (-1, ValueError), (2.0, TypeError), ("2", TypeError), (None, TypeError)]:
        with pytest.raises(error):
            gl.set_num_threads(count)
    assert gl.get_num_threads() == 5


@linux_only
@pytest.mark.parametrize(("variable", "expected"), [(None, 1), ("3", 3), ("5,2", 5), ("0", 1), ("many", 1)])
def test_default_thread_count_is_omp_num_threads_or_the_usable_cpus(variable, expected):
    pin = f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])"
    finished = python(f"{pin}; import gpulinalg; print(gpulinalg.get_num_threads())", OMP_NUM_THREADS=variable)
    assert finished.stdout == f"{expected}\n", finished.stderr


@pytest.mark.parametrize(
    ("membership", "mount", "files", "expected"),
    [
        ("0::/", "/ cgroup2 rw", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/a/b", "/ cgroup2 rw", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "max 100000"}, 2),
        ("0::/a/b", "/ cgroup2 rw", {"a/cpu.max": "400000 100000", "a/b/cpu.max": "50000 100000"}, 0.5),
        ("0::/a", "/ cgroup2 rw", {"a/cpu.max": "max 100000", "other/cpu.max": "1000 100000"}, math.inf),
        ("3:cpu,cpuacct:/a", "/ cgroup rw,cpu,cpuacct", {"a/cpu.cfs_quota_us": "3", "a/cpu.cfs_period_us": "1"}, 3),
        ("3:cpu:/box/a", "/box cgroup rw,cpu", {"a/cpu.cfs_quota_us": "6", "a/cpu.cfs_period_us": "2"}, 3),
        ("3:cpu:/elsewhere", "/box cgroup rw,cpu", {"cpu.cfs_quota_us": "6", "cpu.cfs_period_us": "2"}, 3),
        ("3:cpu:/", "/ cgroup rw,cpu", {"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000"}, math.inf),
        ("nonsense", "/ cgroup2 rw", {}, math.inf),
    ],
)
def test_cgroup_quotas(membership, mount, files, expected, tmp_path):
    root, kind, options = mount.split()
    place = str(tmp_path / "c groups").replace(" ", r"\040")
    (tmp_path / "cgroup").write_text(f"5:cpuset:/x\n{membership}\n")
    (tmp_path / "mountinfo").write_text(
        f"1 0 8:1 / / rw - ext4 /dev/sda rw\n2 1 0:9 {root} {place} rw shared:4 - {kind} none {options}\n"
    )
    for name, content in files.items():
        (tmp_path / "c groups" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "c groups" / name).write_text(f"{content}\n")
    assert cpu_quota(tmp_path) == expected


def test_a_quota_lowers_the_default_thread_count(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "allowed_cpus", lambda: 8)
    monkeypatch.setattr(threads, "cpu_quota", lambda: 2.5)
    assert threads.default() == 3


@pytest.mark.parametrize(("user_api", "expected"), [(None, 1), ("blas", 1), ("openmp", 5)])
def test_threadpoolctl_lists_limits_and_restores_the_threads(user_api, expected, use_threads):
    use_threads(5)
    with threadpoolctl.threadpool_limits(1, user_api):
        (ours,) = (pool for pool in threadpoolctl.threadpool_info() if pool["internal_api"] == "gpulinalg")
        assert (ours["num_threads"], ours["version"], gl.get_num_threads()) == (expected, gl.__version__, expected)
    assert gl.get_num_threads() == 5


@linux_only
def test_a_planned_call_obeys_threadpoolctl():
    code = """
import os, numpy as np, threadpoolctl, gpulinalg as gl
A = np.tile(np.eye(8), (50000, 1, 1))
before = len(os.listdir("/proc/self/task"))
for count in 1, None, 4:
    with threadpoolctl.ThreadpoolController().select(internal_api="gpulinalg").limit(limits=count):
        gl.det(A)
    print(len(os.listdir("/proc/self/task")) - before)
"""
    finished = python(code, OMP_NUM_THREADS="3")
    assert finished.stdout.split() == ["0", "2", "3"], finished.stderr


@linux_only
def test_a_call_starts_no_more_threads_than_it_may():
    code = """
import os, numpy as np, gpulinalg as gl
A = np.tile(np.eye(8), (50000, 1, 1))
gl.det(A[0], strategy="fused")
before = len(os.listdir("/proc/self/task"))
for count in 1, 3:
    gl.set_num_threads(count)
    gl.det(A, strategy="fused")
    print(len(os.listdir("/proc/self/task")) - before)
"""
    finished = python(code)
    assert finished.stdout.split() == ["0", "2"], finished.stderr


@pytest.mark.parametrize("name", INSTRUCTION_SETS)
def test_gpulinalg_isa_chooses_the_kernels(name):
    code = """
import sys, gpulinalg as gl
assert (gl.det([[[1, 2], [4, 4]]] * 20, strategy="fused") == -4).all()
print(*(name for name in sys.modules if name.startswith("gpulinalg._cpu.")))
"""
    finished = python(code, GPULINALG_ISA=name)
    assert {module.rpartition("_")[2] for module in finished.stdout.split()} & set(isa.supported()) == {name}


def test_an_unknown_instruction_set_is_refused():
    assert "GPULINALG_ISA must be one of" in python("import gpulinalg", GPULINALG_ISA="sse9").stderr


def test_show_config(capsys, use_threads):
    use_threads(7)
    gl.show_config()
    printed = capsys.readouterr().out
    assert all(fact in printed for fact in (gl.__version__, np.__version__, isa.active(), "threads: 7", "GPU"))


def test_optional_packages_are_imported_only_on_use():
    code = """
import sys, gpulinalg as gl
gl.solve([[2]], [1])
gl.meta.lu(gl.meta.Spec((4, 3, 2), "f4", "cuda"))
print(sorted({"cupy", "torch", "sympy", "jax", "dask"} & set(sys.modules)))
"""
    finished = python(code)
    assert finished.stdout == "[]\n", finished.stderr
