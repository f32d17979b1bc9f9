"""The one route of every call. It is compiled, from pyx/route.pyx, because Python would double a small call's time."""

from gpulinalg._cpu.route import forget_plans, run

__all__ = ["forget_plans", "run"]
