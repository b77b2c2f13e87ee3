"""The one episode loop. It is compiled if both sides are kernels, and interpreted otherwise."""

from collections.abc import Callable
from typing import Any

from ...controller.jit import Bytes, FloatTable, compiled, is_kernel, kernel, reseed
from ...controller.policy import Act, Agent, Observe, Status
from .episode import Episode, judge, measure, prepare
from .imperfections import drive
from .plant import Plant, Reset, Step

RESULT_COLUMNS = 5  # then each command's travel, and the tallies


@kernel
def _copy(source: Bytes, target: Bytes) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@kernel
def preview(
    step: Step,
    plant: Bytes,
    observe: Observe,
    act: Act,
    agent: Bytes,
    episode_memory: Bytes,
    spare: Bytes,
) -> None:
    """One step on a copy of the plant and the episode, with noise that will not be the real one."""
    spare_plant, spare_episode = spare[: len(plant)], spare[len(plant) :]
    _copy(plant, spare_plant)
    _copy(episode_memory, spare_episode)
    episode = Episode.at(spare_episode)
    reseed(episode.random, episode.random.state, 0)
    act(agent, episode.commands)
    drive(episode.imperfections, episode.commands, episode.acting)
    status = judge(episode, step(spare_plant, episode.random, episode.acting, episode.outputs))
    observe(agent, episode.operands[: episode.sample_size], episode.cost, status)


@kernel
def run_episodes(
    reset: Reset,
    step: Step,
    plant: Bytes,
    observe: Observe,
    act: Act,
    agent: Bytes,
    previews: int,
    episode_memory: Bytes,
    spare: Bytes,
    first_episode: int,
    results: FloatTable,
    trace: FloatTable,
) -> None:
    """Fills a row of `results` for each episode, and of `trace` for each step while it has room."""
    episode = Episode.at(episode_memory)
    random, imperfections = episode.random, episode.imperfections
    outputs, signals = episode.outputs, episode.operands[: episode.sample_size]
    commands, acting = episode.commands, episode.acting
    for row in range(len(results)):
        prepare(episode, first_episode + row, plant)
        reset(plant, random, outputs)
        status = Status.RUNNING.value if measure(episode) else Status.FAILED.value
        observe(agent, signals, episode.cost, Status.FIRST.value)
        steps = 0
        while status == Status.RUNNING:
            for _ in range(previews):
                preview(step, plant, observe, act, agent, episode_memory, spare)
            if steps < len(trace):
                for index in range(len(signals)):
                    trace[steps, index] = signals[index]
            act(agent, commands)
            drive(imperfections, commands, acting)
            status = judge(episode, step(plant, random, acting, outputs))
            observe(agent, signals, episode.cost, status)
            if steps < len(trace):
                for index in range(len(commands)):
                    trace[steps, len(signals) + index] = commands[index]
                trace[steps, -1] = episode.cost
            steps += 1
        results[row, 0] = steps
        results[row, 1] = status == Status.FAILED
        results[row, 2] = episode.cost_total
        results[row, 3] = episode.settled_cost
        results[row, 4] = episode.reversals
        for index in range(len(commands)):
            results[row, RESULT_COLUMNS + index] = episode.travel[index]
        for index, output in enumerate(episode.tallies):
            results[row, RESULT_COLUMNS + len(commands) + index] = outputs[output]


def loop_for(plant: Plant, agent: Agent) -> Callable[..., None]:
    sides = plant.reset, plant.step, agent.observe, agent.act
    interpreted = not all(map(is_kernel, sides))
    compile_sides(*sides, interpreted=interpreted)
    loop: Any = run_episodes
    return loop.py_func if interpreted else loop


def compile_sides(*sides: Callable[..., Any], interpreted: bool) -> None:
    """Compile the kernels among these and the loop's own, so that no step on a wire has to."""
    own = (prepare, measure, drive, judge) if interpreted else (run_episodes,)
    for function in (*filter(is_kernel, sides), *own):
        compiled(function)
