"""Prints, as JSON, what allocates. Numba counts allocations only if told so before it starts."""

import gc
import importlib
import json
import pkgutil
import re

import numpy as np
from numba.core import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

import rigloop
from rigloop.controller.jit import Bytes, Floats, is_kernel, signature_of
from rigloop.controller.jit.linking import Kernel
from rigloop.controller.learners import find_learner
from rigloop.controller.policy.agent import frozen_agent
from rigloop.controller.support.discovery import module_names
from rigloop.sim import load_task, task_names
from tests.filters import fleet

ALLOCATING_CALL = re.compile(r"call [^\n]*@\"?NRT_(MemInfo_alloc|MemInfo_new|Allocate)")


def with_numbas_runtime(function):
    return Kernel(function, targetoptions={"nopython": True})


@with_numbas_runtime
def planted_array(memory: Bytes) -> float:
    return np.random.random(len(memory)).min()


@with_numbas_runtime
def planted_in_a_callee(memory: Bytes, count: int) -> float:
    return planted_array(memory) if count > 10**9 else 0.0


@with_numbas_runtime
def planted_slice_copy(target: Floats, source: Floats) -> None:
    target[:] = source


def all_kernels():
    found = {}
    for package in ("controller", "sim", "hil", "firmware_export", "cli"):
        package = importlib.import_module(f"{rigloop.__name__}.{package}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not (module.name.endswith("__main__") or ".windows_" in module.name):
                members = vars(importlib.import_module(module.name)).values()
                found |= {f"{f.__module__}.{f.__name__}": f for f in members if is_kernel(f)}
    return found


@global_compiler_lock
def can_allocate(function):
    """By its code as a caller gets it, before the optimiser could take anything out."""
    signature = signature_of(function.py_func)
    result = function._inlined(signature.args)
    result.library._ensure_finalized()  # links what it calls
    # A kernel that Python called first keeps this inferred type, and the loop would refuse it.
    inferred = result.signature.return_type
    assert (inferred == types.float64) == (signature.return_type == types.float64), function
    return bool(ALLOCATING_CALL.search(result.library.get_llvm_str()))


def extra_allocations(task, agent):
    """In many episodes as long as the task's, beyond those in one episode of one step."""
    counts = []
    if task.name != "pendulum":  # each shape would take a second to compile
        agent = agent._replace(layout=None)
    for episodes, duration_s in ((1, task.file.period_s),) * 2 + ((100, None),):
        simulator = task.simulator(0, duration_s=duration_s)
        before = rtsys.get_allocation_stats().alloc
        simulator.run(agent, min(episodes, simulator.batch, 3 if task.is_scheduler else episodes))
        counts.append(rtsys.get_allocation_stats().alloc - before)
    return counts[2] - counts[1]


def learners_of(task):
    if task.default_learner == "index":
        return ["index"]
    if task.is_scheduler:
        return ["search", "sarsa"]
    names = [name for name in module_names("rigloop.controller.learners") if name != "index"]
    names = ["search", "model"] if len(task.file.drives) > 1 else names
    return [it for it in names if find_learner(it).buys_readings == bool(task.interface.measuring)]


def main():
    gc.set_threshold(100_000)  # as the command does
    planted = [planted_array, planted_in_a_callee, planted_slice_copy]
    kernels = all_kernels() | {function.__name__: function for function in planted}
    in_code = {name: can_allocate(function) for name, function in kernels.items()}
    at_run_time = {}
    for task in [fleet(first='baseline.kind = "whittle"'), *map(load_task, task_names())]:
        for name in learners_of(task):
            learner = task.new_learner(name, 0, task.baseline.policy if name == "index" else None)
            agent = learner.next_round().agents[0]
            at_run_time[f"{task.name} {name}"] = extra_allocations(task, agent)
            frozen = frozen_agent(learner.freeze())
            at_run_time[f"{task.name} {name} frozen"] = extra_allocations(task, frozen)
        if task.baseline:
            at_run_time[f"{task.name} baseline"] = extra_allocations(task, task.baseline.agent)
        looking_ahead = frozen._replace(previews=2)
        at_run_time[f"{task.name} previews"] = extra_allocations(task, looking_ahead)
    at_run_time["planted"] = extra_allocations(task, frozen._replace(act=planted_array))
    print(json.dumps({"in_code": in_code, "at_run_time": at_run_time}))


if __name__ == "__main__":
    main()
