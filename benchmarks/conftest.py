import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """Tables that fit a terminal."""
    if config.option.benchmark_columns is None:
        config.option.benchmark_columns = ["min", "median", "rounds"]
