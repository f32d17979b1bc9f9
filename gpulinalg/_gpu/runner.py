"""Builds the kernel of a task: a driver's launches, on the right device, and the one wait of a call that raises."""

import functools
from collections.abc import Callable

import cupy
import numpy as np

from gpulinalg._core.operation import Array, Runner
from gpulinalg._core.task import Task
from gpulinalg._gpu.alignment import aligned_task, aligning
from gpulinalg._gpu.body import operand_count
from gpulinalg._gpu.call import Launcher
from gpulinalg._gpu.launch import device_index, on_device, refuse_capture

_OUTCOME_WORDS = 3  # of an Outcome in call.cuh, whose first says whether any member failed


def build(task: Task, launcher: Callable[[Task], Launcher]) -> Runner:
    if not task.batch:
        return lambda *_: False if task.checked else None
    device = device_index(task.device)
    task, factors = aligned_task(task)
    with cupy.cuda.Device(device):
        launch = launcher(task)

    def launch_and_wait(*arrays: Array) -> bool:
        refuse_capture("wait for the GPU to check for errors", "Use the _ex form, or check_errors=False")
        outcome = cupy.zeros(_OUTCOME_WORDS, np.int32)
        launch(outcome, *arrays)
        return bool(outcome[0].get())

    kernel = launch_and_wait if task.checked else functools.partial(launch, None)
    return on_device(device, aligning(kernel, factors, operand_count(task)))
