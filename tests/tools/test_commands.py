"""The demonstration and `bench`: that they compute the right things, never how fast."""

import dataclasses
import json
import os
import random
import re
import subprocess
import sys

import numpy as np
import pytest

import gpulinalg as gl
from gpulinalg.__main__ import main
from gpulinalg._cli import cases, demo, measure, peers, report, timing
from gpulinalg._cli.cases import Case
from gpulinalg._cli.reference import Reference
from gpulinalg._cli.workload import workloads
from gpulinalg._core.operation import OPERATIONS
from tests.support.tools import QUICK, quick_and_untuned  # noqa: F401


def assert_all_agree(case, names):
    trial = measure.Trial(case)
    entries = {name: trial.enter(name) for name in ("auto", *names)}
    assert entries["auto"]
    assert [name for name, entry in entries.items() if entry and not entry[1]] == [], str(case)


def test_every_row_has_a_workload():
    assert {workload.row.name for workload in workloads().values()} == {name.removesuffix("_ex") for name in OPERATIONS}


@pytest.mark.parametrize("operation", workloads())
def test_every_library_computes_the_same_thing(operation):
    rng = random.Random(operation)
    for layout in workloads()[operation].layouts:
        case = cases.draw(rng, operation, rng.choice(cases.DTYPES), layout, "cpu", elements=200)
        assert_all_agree(case, peers.PEERS["cpu"])
    if workloads()[operation].unusual:
        unusual = dict(workloads()[operation].unusual)
        assert_all_agree(Case(operation, 3, 2, "complex64", 2, options=unusual), peers.PEERS["cpu"])


def test_a_peer_counts_with_its_fastest_way(monkeypatch):
    trial = measure.Trial(Case("solve_pos", 3))
    for fastest in ("gen", "pos"):
        ways = dict(zip(("gen", "pos"), measure.prepare("scipy", trial.operands), strict=True))
        with monkeypatch.context() as patch:
            patch.setattr(measure, "prepare", lambda *_, ways=ways: list(ways.values()))
            patch.setattr(timing.TimedCall, "turn", lambda way, best=ways[fastest]: way is not best)
            assert trial.enter("scipy") == (ways[fastest], True)


@pytest.mark.gpu
@pytest.mark.parametrize("operation", workloads())
def test_every_gpu_library_computes_the_same_thing(operation):
    names = [name for name in peers.PEERS["cuda"] if name != "cusparse" or "CUDASIM" not in os.environ]  # not simulated
    for batch, nrhs in [(1, 2)] if workloads()[operation].is_range else [(3, 2), (3, 1), (1, 2)]:
        assert_all_agree(Case(operation, 4, batch, nrhs=nrhs, device="cuda:0"), names)


@pytest.mark.parametrize("left", [True, False])
@pytest.mark.parametrize("adjoint", [True, False])
@pytest.mark.parametrize("operation", ["lu_solve", "solve_triangular"])
def test_the_reference_honours_options(operation, adjoint, left):
    case = Case(operation, 5, 3, "complex128", 2, "broadcast", {"left": left, "adjoint": adjoint})
    assert measure.Trial(case).enter("auto")[1]


@pytest.mark.parametrize("members", ["singular", "dependent", "NaN"])
def test_damaged_members_are_damaged(members):
    case = Case("det", 4, 20, members=members)
    healthy = np.flatnonzero(np.abs(gl.det(*cases.Operands(case).arrays)) > 0)
    assert healthy.tolist() == case.checked_members.tolist()


def test_a_long_python_loop_runs_on_part_of_the_batch():
    runner, right = measure.Trial(Case("lu_factor", 2, 5000)).enter("scipy")
    assert (right, runner.scale, len(runner.call()[0])) == (True, 5, 1000)


def test_numbas_elimination_pivots():
    pytest.importorskip("numba")
    assert measure.Trial(Case("solve", 3, 50)).enter("numba")[1]


def test_impatience_gives_the_whole_batch_only_to_those_in_contention(monkeypatch):
    """Each takes a fixed time for a member. On the whole batch NumPy takes longer, as for want of cache."""
    each = {"auto": 1e-6, "numpy": 4e-6, "scipy": 9e-6}

    def race(runners, *_):
        batches = {name: len(runner.call.args[0]) for name, runner in runners.items()}
        return {name: batch * each.get(name, 5e-6) for name, batch in batches.items()}

    monkeypatch.setattr(measure, "race", race)
    monkeypatch.setattr(measure, "_TRIED_ELEMENTS", 400)
    for patience, numpy, scaled in [(1, 5e-3, {"scipy"}), (2e-3, 4e-3, {"numpy", "scipy"}), (5e-4, 4e-3, set(each))]:
        result = measure.measure(Case("det", 2, 1000), list(each), 1, patience)
        assert result.seconds == pytest.approx({"auto": 1e-3, "numpy": numpy, "scipy": 9e-3})
        assert (set(result.extrapolated), result.wrong) == (scaled, [])


def test_a_race_alternates_and_drops_only_who_is_far_behind_its_team():
    turns = []

    class Steady(timing.TimedCall):
        def turn(self, duration):
            turns.append(self.call)
            return self.scale

    times = {"ours": 0.001, "near": 1, "next": 2, "far": 9}
    runners = {name: Steady(name, True, "auto" if name == "ours" else "peers", time) for name, time in times.items()}
    assert timing.race(runners, rounds=2) == times
    assert turns == ["ours", "near", "next", "far", "ours", "near", "next"]


def test_least_work():
    assert Case("solve", 6, 10, "complex64", 2).least_work() == (10 * (36 + 24) * 8, 10 * (144 + 144) * 4)
    assert Case("solve", 6, 10, layout="broadcast").least_work() == ((36 + 120) * 8, 144 + 720)


def test_durations():
    assert [report.duration(time) for time in (5e-8, 9.996e-4, 0.0123, 2)] == ["50 ns", "1 ms", "12.3 ms", "2 s"]


def test_bench_writes_what_it_measured(tmp_path, capsys):
    file = tmp_path / "results.json"
    assert main(["bench", "--sizes", "3", "--batches", "1", "5", "--json", str(file), *QUICK]) == 0
    results = json.loads(file.read_text())["results"]
    assert [result["case"]["batch"] for result in results] == [1, 5]
    for result in results:
        assert list(result["seconds"]) == ["looped", "batched", "fused", "auto", "numpy"]
        assert result["ratio"] == result["seconds"]["numpy"] / result["seconds"]["auto"]
    assert "solve float64 n=3 batch=5 nrhs=1" in capsys.readouterr().out


def test_bench_draws_a_plot(tmp_path):
    pytest.importorskip("matplotlib")
    main(["bench", "--sizes", "2", "40", "--strategies", "auto", "--plot", str(tmp_path / "plot.svg"), *QUICK])
    assert "GEMM rate" in (tmp_path / "plot.svg").read_text()


def test_a_sample_repeats_with_its_seed_and_lists_the_worst_first(tmp_path):
    def sample(seed):
        main(["bench", "--sample", "4", "--seed", seed, "--operations", "det", "--json", str(tmp_path / "s"), *QUICK])
        results = json.loads((tmp_path / "s").read_text())["results"]
        assert [result["ratio"] for result in results] == sorted(result["ratio"] for result in results)
        return {str(result["case"]) for result in results}

    assert sample("1") == sample("1") != sample("2")


def test_the_demonstration_has_a_line_for_each_family(monkeypatch, capsys):
    small = [(dataclasses.replace(case, batch=min(case.batch, 9)), peer) for case, peer in demo._LINES]
    monkeypatch.setattr(demo, "_LINES", small)
    monkeypatch.setattr(demo, "gpu_count", lambda: 0)
    assert main([]) == 0
    shown = re.findall(r"^\| (\w+) .*\dx \|$", capsys.readouterr().out, re.MULTILINE)
    assert sorted(OPERATIONS[name].family for name in shown) == sorted({row.family for row in OPERATIONS.values()})


def test_a_wrong_result_fails_bench_and_the_demonstration(monkeypatch, capsys):
    monkeypatch.setattr(demo, "_LINES", [(Case("solve", 4, 8), "NumPy")])
    monkeypatch.setattr(measure, "_kernel", lambda call: "")  # `explain` would refuse the wrong function below
    monkeypatch.setattr(demo, "gpu_count", lambda: 0)
    bench = ["bench", "--sizes", "3", "--strategies", "fused", *QUICK]
    assert (main([]), main(bench)) == (0, 0)
    assert "WRONG" not in capsys.readouterr().out
    monkeypatch.setattr(peers, "our_call", lambda *_: (lambda a, b: gl.solve(a, b) * (1 + 1e-9), {}))
    assert (main([]), main(bench)) == (1, 1)
    assert capsys.readouterr().out.count("WRONG") == 2


def test_a_complex_qr_may_leave_its_last_diagonal_element_complex():
    """As MKL's does, under PyTorch, in larger matrices."""
    operands = cases.Operands(Case("qr", 5, 4, "complex128"))
    reference, (Q, R) = Reference(operands), gl.qr(*operands.arrays)

    def accepts(phases):
        return reference.accepts((Q * phases, R / phases[:, None]), peers.ours("cpu"))

    assert accepts(np.array([1, 1, 1, 1, 0.6 + 0.8j]))
    assert not accepts(np.array([1, 1, 1, 0.6 + 0.8j, 1]))
    assert not accepts(np.array([1, 1, 1, 1, 1.001]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--sizes 0", "from 1 up"),
        ("--devices gpu", "cpu, cuda or cuda:N"),
        ("--devices cuda:99", "GPU"),
        ("--json no/such/folder.json", "folder that exists"),
        (f"--json {'x' * 300}.json", "cannot write"),
        ("--sizes 3 1e7", "GB of memory"),
        ("--sizes 3 --batches 1000000000000", "GB of memory"),
        ("--sizes 3 --nrhs 1000000000000", "GB of memory"),
        ("--operations linspace --sizes 1000000000000", "GB of memory"),
        (f"--sizes {'9' * 400}", "at most"),
        ("--sample 1e9", "at most"),
        ("--plot plot.txt", ".png"),
        ("--sample 3 --sizes 4", "--sizes does not go with --sample"),
        ("--operations det --layouts tall", "the layout tall is for"),
    ],
)
def test_bench_refuses_bad_options_before_it_measures(options, message, capsys, monkeypatch):
    monkeypatch.setattr(measure, "Trial", None)
    with pytest.raises(SystemExit, match="2"):
        main(["bench", *options.split()])
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--json", "--plot"])
def test_bench_refuses_a_file_that_cannot_be_made_and_leaves_others_as_they_are(option, tmp_path, capsys):
    (tmp_path / "link.svg").symlink_to(tmp_path / "gone" / "file")
    (tmp_path / "old.svg").write_text("kept")
    for name, message in [("link.svg", "cannot write"), ("old.svg", "from 1 up"), ("new.svg", "from 1 up")]:
        with pytest.raises(SystemExit, match="2"):
            main(["bench", option, str(tmp_path / name), "--sizes", "0"])
        assert message in capsys.readouterr().err
    assert ((tmp_path / "old.svg").read_text(), (tmp_path / "new.svg").exists()) == ("kept", False)


@pytest.mark.parametrize("error", [MemoryError(), OSError(28, "No space left on device")])
def test_running_out_of_memory_or_disk_shows_no_traceback(error, tmp_path, monkeypatch, capsys):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(type(tmp_path), "write_text", fail)
    with pytest.raises(SystemExit, match="2"):
        main(["bench", "--sizes", "2", "--json", str(tmp_path / "results.json"), *QUICK])
    assert re.search("out of memory|No space", capsys.readouterr().err)


CHECK = ["check", "--devices", "cpu", "--sizes", "3", "--dtypes", "float64", "--elements", "10000"]


def test_check_passes_and_explains_its_skips(capsys):
    assert main(CHECK) == 0
    assert re.search(r'Skipped \d under "looped" on cpu: a loop over more than 1000', capsys.readouterr().out)


def test_check_covers_the_products(monkeypatch, capsys):
    assert main([*CHECK, "--operations", "matvec"]) == 0
    monkeypatch.setattr(gl, "matvec", lambda A, x, matvec=gl.matvec: matvec(A.swapaxes(-1, -2), x))
    assert main([*CHECK, "--operations", "matvec"]) == 1
    assert 'WRONG under "auto": matvec' in capsys.readouterr().out


def test_check_refuses_an_absurd_size(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["check", "--sizes", "1e7"])
    assert "GB of memory" in capsys.readouterr().err


@pytest.mark.parametrize("member", [5, 1000])
def test_check_finds_a_fault_that_all_strategies_share(member, monkeypatch, capsys):
    def faulty_det(A, det=gl.det, **options):
        result = det(A, **options)
        result[member : member + 1] *= 1 + 1e-9
        return result

    monkeypatch.setattr(gl, "det", faulty_det)
    assert main([*CHECK, "--operations", "det"]) == 1
    assert 'WRONG under "auto": det float64 n=3 batch=1112' in capsys.readouterr().out


def test_check_finds_a_failed_member_that_looks_healthy(monkeypatch):
    def faulty_solve_ex(*operands, solve_ex=gl.solve_ex, **options):
        result, info = solve_ex(*operands, **options)
        return np.nan_to_num(result), info

    monkeypatch.setattr(gl, "solve_ex", faulty_solve_ex)
    assert main([*CHECK, "--operations", "solve"]) == 1


def test_a_first_solve_loads_no_tools():
    code = "import sys, gpulinalg; gpulinalg.solve([[1.0]], [1.0]); print('gpulinalg._cli' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
