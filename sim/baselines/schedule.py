"""A given list of commands, which repeats."""

from typing import Annotated

import numpy as np
from pydantic import Field

from ...controller import InputError
from ...controller.policy import schedule_agent
from ...controller.support import Count, Model, Number
from ..task import Baseline, Task


class Segment(Model):
    command: Number
    steps: Count = 1


class Settings(Model):
    runs: Annotated[tuple[Segment, ...], Field(min_length=1, max_length=4096)]


def design(task: Task, settings: Settings) -> Baseline:
    command, runs = task.interface.command, settings.runs
    for run in runs:
        is_within = command.span[0] <= run.command <= command.span[1]
        if run.command not in (command.levels or [run.command] * is_within):
            raise InputError(f"{command.name} cannot be {run.command:g}")
    ends = np.cumsum([run.steps for run in runs]).clip(max=task.file.episode_steps)
    commands = np.repeat([run.command for run in runs], np.diff(ends, prepend=0))
    law = ", then ".join(f"{command.name} {run.command:g} for {run.steps} steps" for run in runs)
    return Baseline("Schedule", law, schedule_agent(commands))
