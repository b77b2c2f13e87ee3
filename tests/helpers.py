"""What tests in several folders need."""

import json
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from rigloop.controller.policy import NO_MEMORY, Agent, frozen_agent
from rigloop.sim import load_task, parse_task

ROOT = Path(__file__).parents[1]
RIGLOOP = [str(Path(sys.executable).with_name("rigloop"))]


def edited(text, *replacements):
    """With each old piece, new piece, old piece, ... replaced once."""
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return text


def edited_text(name, *replacements):
    return edited(load_task(name).text, *replacements)


def edited_task(name, *replacements):
    return parse_task(edited_text(name, *replacements), name)


@contextmanager
def allocating_under(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def rigloop(*words, **options):
    command = [*RIGLOOP, *map(str, words)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, **options)


def start_rigloop(*words, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*RIGLOOP, *map(str, words)], encoding="utf-8", **pipes, **options)


def rigloop_json(*words, status=0, **options):
    done = rigloop(*words, "--json", **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def outcomes_of(policy, task, episodes):
    """As `evaluate` has them, without the seconds that it takes to tune a baseline."""
    return task.simulator(0).run(frozen_agent(policy), episodes)


def in_one_lane(agent):
    """So that an episode leaves its last state in the plant's memory."""
    return agent._replace(is_frozen=False)


def python_agent(decide, observe=lambda *_: None):
    """`decide()` gives the command, or each of several."""
    return Agent(observe, lambda memory, commands: np.copyto(commands, decide()), NO_MEMORY)
