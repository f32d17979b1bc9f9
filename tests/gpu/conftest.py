import pytest

from gpulinalg._core import route


@pytest.fixture
def specialising(monkeypatch):
    """Small batches get the kernels of large ones."""
    monkeypatch.setattr("gpulinalg._gpu.tiling.SPECIALISED_ELEMENTS", 0)
    route.forget_plans()
    yield
    route.forget_plans()
