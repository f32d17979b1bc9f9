"""What `tune` stores, and how "auto" follows it."""

import json
import os
from types import SimpleNamespace

import numpy as np
import pytest

import gpulinalg as gl
from gpulinalg.__main__ import main
from gpulinalg._cli import tune
from gpulinalg._cli.cases import Case
from gpulinalg._core import kernels, route, tuning

ONE_SYSTEM = "gesv float64, few matrices, few right-hand sides"


def forget():
    tuning.forget()
    route.forget_plans()


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    forget()
    yield
    forget()


def store(kernel, least=4, most=8, device="cpu"):
    tuning.save(device, {ONE_SYSTEM: [tuning.Span(least, most, kernel)]})
    forget()


def solve(n=4, xp=np, batch=(), **options):
    """Check a solve, and return how it ran."""
    a, b = xp.asarray(np.tile(2 * np.eye(n), (*batch, 1, 1))), xp.ones(n)
    assert (gl.solve(a, b, **options) == 0.5).all()
    return gl.explain(gl.solve, a, b, **options)


def test_auto_follows_a_stored_choice_and_says_so():
    store("looped")
    for n in (4, 6, 8):
        assert solve(n).strategy == "looped"
        assert "tune" in solve(n).reason


@pytest.mark.parametrize(
    "call", [{"n": 3}, {"n": 9}, {"batch": (5,)}, {"pivot": False}, {"strategy": "fused"}], ids=str
)
def test_a_choice_reaches_no_further_than_what_was_measured(call):
    store("looped")
    assert solve(**call).strategy == "fused"


def test_choices_belong_to_a_thread_count(use_threads):
    use_threads(3)
    store("looped")
    use_threads(2)
    assert solve().strategy == "fused"
    use_threads(3)
    assert solve().strategy == "looped"


@pytest.mark.parametrize("kernel", ["lanes", "lane stream", "unknown", [], {}], ids=str)
def test_a_kernel_that_cannot_serve_the_call_is_ignored(kernel):
    store(kernel, 70, 70)
    assert "tune" not in solve(70).reason


def with_choices(choices):
    return lambda text: json.dumps(json.loads(text) | {"choices": choices})


DAMAGE = {
    "empty": lambda text: "",
    "cut short": lambda text: text[:-9],
    "not text": lambda text: "\xff\x00\xfe",
    "a list": lambda text: "[]",
    "nested": lambda text: "[" * 100_000,
    "huge": lambda text: " " * 2**21 + text,
    "another version": lambda text: text.replace(gl.__version__, "0"),
    "another format": lambda text: text.replace(f"format {tuning.FORMAT}", "format 0"),
    "no choices": with_choices(None),
    "short span": with_choices({ONE_SYSTEM: [[4, 8]]}),
    "words for sizes": with_choices({ONE_SYSTEM: [["a", None, "looped"]]}),
    "infinite size": with_choices({ONE_SYSTEM: [[4, float("inf"), "looped"]]}),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_or_stale_file_means_the_built_in_table(damage):
    store("looped")
    file = tuning.path("cpu")
    file.write_bytes(DAMAGE[damage](file.read_text()).encode("latin-1"))
    assert solve().strategy == "fused"


@pytest.mark.parametrize("make", [os.mkdir, *([os.mkfifo] if hasattr(os, "mkfifo") else [])])
def test_something_else_in_the_place_of_the_file_is_ignored(make):
    tuning.path("cpu").parent.mkdir(parents=True)
    make(tuning.path("cpu"))
    assert solve().strategy == "fused"


def test_a_failed_write_leaves_the_earlier_file_alone():
    store("looped")
    with pytest.raises(TypeError):
        tuning.save("cpu", {ONE_SYSTEM: object()})
    assert list(tuning.path("cpu").parent.iterdir()) == [tuning.path("cpu")]
    assert solve().strategy == "looped"


@pytest.mark.gpu
def test_a_gpu_stays_fused_at_the_sizes_that_can_be_captured():
    import cupy

    store("batched", 1, 64, "cuda:0")
    assert [solve(n, cupy).strategy for n in (32, 33)] == ["fused", "batched"]


@pytest.fixture
def clock(monkeypatch):
    """A function that makes LAPACK's loop take the time that it is given, and every other kernel 1."""
    monkeypatch.setattr(tune, "settle", lambda: None)
    monkeypatch.setitem(tune._SIZES, "cpu", (48, 64))

    def looped_takes(time):
        monkeypatch.setattr(
            tune.Contest, "seconds", lambda self, kernel: time(self.task) if kernel.id == "looped" else 1
        )

    return looped_takes


TUNE = ["tune", "--operations", "solve", "--dtypes", "float64"]


def test_tune_takes_effect_at_once_and_reset_undoes_it(clock, capsys, monkeypatch):
    clock(lambda task: 0.5 if task.batch <= 4 else 2)
    assert solve(50).strategy == "fused"
    assert main(TUNE) == 0
    built, choose = [], kernels.choose
    monkeypatch.setattr(kernels, "choose", lambda task: built.append(choose(task)[0].id) or choose(task))
    gl.solve(np.eye(50), np.ones(50))
    assert built == ["looped"]
    assert [solve(50).strategy, solve(50, batch=(100,)).strategy] == ["looped", "fused"]
    assert "48-64" in capsys.readouterr().out
    assert main(["tune", "--reset"]) == 0
    assert solve(50).strategy == "fused"


def test_tuning_again_replaces_what_it_measured_and_keeps_the_rest(clock):
    other = {"det float32, few matrices, no right-hand sides": [tuning.Span(2, 4, "looped")]}
    tuning.save("cpu", other | {ONE_SYSTEM: [tuning.Span(48, 64, "looped")]})
    clock(lambda task: 2)
    main(TUNE)
    assert {key: spans for key, spans in tuning.load("cpu").items() if spans} == other


@pytest.mark.parametrize("doubt", ["narrow", "once", "one corner"])
def test_a_doubtful_win_changes_nothing(clock, doubt):
    readings = iter([0.5, 0.5])
    times = {
        "narrow": lambda task: 0.9,
        "once": lambda task: next(readings, 1),
        "one corner": lambda task: 0.5 if task.batch == 1 else 1,
    }
    clock(times[doubt])
    assert tune.winner([Case("solve", 48, batch) for batch in (1, 4)]) == (ONE_SYSTEM, None)


def test_spans_join_only_neighbours_that_agree():
    lanes, looped = (SimpleNamespace(id=name) for name in ("lanes", "looped"))
    winners = {2: lanes, 4: lanes, 8: None, 16: lanes, 32: looped}
    assert tune.spans(winners) == [(2, 4, "lanes"), (16, 16, "lanes"), (32, 32, "looped")]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def test_every_candidate_can_be_timed(device):
    contest = tune.Contest(Case("solve", 33, 2, device=device))
    assert {kernel.strategy for kernel in contest.candidates} == {"looped", "batched", "fused"}
    assert all(contest.seconds(kernel) > 0 for kernel in contest.candidates)


def test_tune_says_when_it_cannot_write(tmp_path, capsys):
    (tmp_path / "gpulinalg").write_text("a file, where the folder should be")
    with pytest.raises(SystemExit):
        main(TUNE)
    assert "XDG_CACHE_HOME" in capsys.readouterr().err
