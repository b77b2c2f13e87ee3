"""The one episode loop. It is compiled if both sides are kernels, and interpreted otherwise."""

from collections.abc import Callable
from typing import Any

from ...controller.jit import Bytes, FloatTable, compiled, is_kernel, kernel, reseed
from ...controller.policy import Act, Agent, Observe, Status
from .imperfections import driven
from .plant import Plant, Reset, Step
from .rules import Rules, judge, measure, prepare

RESULT_COLUMNS = 6  # and then the tallies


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
    rules_memory: Bytes,
    spare: Bytes,
) -> None:
    """One step on a copy of the plant and its rules, with noise that will not be the real one."""
    spare_plant, spare_rules = spare[: len(plant)], spare[len(plant) :]
    _copy(plant, spare_plant)
    _copy(rules_memory, spare_rules)
    rules = Rules.at(spare_rules)
    reseed(rules.random, rules.random.state, 0)
    command = act(agent)
    status = step(spare_plant, rules.random, driven(rules.imperfections, command), rules.outputs)
    status = judge(rules, command, status)
    observe(agent, rules.operands[:-2], rules.cost, status)


@kernel
def run_episodes(
    reset: Reset,
    step: Step,
    plant: Bytes,
    observe: Observe,
    act: Act,
    agent: Bytes,
    previews: int,
    rules_memory: Bytes,
    spare: Bytes,
    first_episode: int,
    results: FloatTable,
    trace: FloatTable,
) -> None:
    """Fills a row of `results` for each episode, and of `trace` for each step while it has room."""
    rules = Rules.at(rules_memory)
    random, flaws = rules.random, rules.imperfections
    outputs, signals = rules.outputs, rules.operands[:-2]
    for episode in range(len(results)):
        prepare(rules, first_episode + episode, plant)
        reset(plant, random, outputs)
        status = Status.RUNNING.value if measure(rules, 0.0) else Status.FAILED.value
        observe(agent, signals, rules.cost, Status.FIRST.value)
        steps = 0
        while status == Status.RUNNING:
            for _ in range(previews):
                preview(step, plant, observe, act, agent, rules_memory, spare)
            if steps < len(trace):
                for index in range(len(signals)):
                    trace[steps, index] = signals[index]
            command = act(agent)
            status = judge(rules, command, step(plant, random, driven(flaws, command), outputs))
            observe(agent, signals, rules.cost, status)
            if steps < len(trace):
                trace[steps, len(signals)], trace[steps, len(signals) + 1] = command, rules.cost
            steps += 1
        results[episode, 0] = steps
        results[episode, 1] = status == Status.FAILED
        results[episode, 2] = rules.cost_total
        results[episode, 3] = rules.settled_cost
        results[episode, 4] = rules.travel
        results[episode, 5] = rules.reversals
        for index, output in enumerate(rules.tallies):
            results[episode, RESULT_COLUMNS + index] = outputs[output]


def loop_for(plant: Plant, agent: Agent) -> Callable[..., None]:
    sides = plant.reset, plant.step, agent.observe, agent.act
    interpreted = not all(map(is_kernel, sides))
    compile_sides(*sides, interpreted=interpreted)
    loop: Any = run_episodes
    return loop.py_func if interpreted else loop


def compile_sides(*sides: Callable[..., Any], interpreted: bool) -> None:
    """Compile the kernels among these and the loop's own, so that no step on a wire has to."""
    own = (prepare, measure, driven, judge) if interpreted else (run_episodes,)
    for function in (*filter(is_kernel, sides), *own):
        compiled(function)
