"""Our tasks as Gymnasium environments. Importing this registers them, as in rigloop/cartpole-v0."""

from typing import Any

import numpy as np

from ..controller import InputError
from ..controller.policy import Status, idle_policy, request, reset, sense
from ..controller.support import StrPath
from .engine import Episode, drive, judge, measure, prepare
from .task import MAX_SEED, Task, load_task, task_names

try:
    import gymnasium
except ImportError:
    raise ImportError("an environment needs Gymnasium: pip install gymnasium") from None


class TaskEnv(gymnasium.Env[np.ndarray, Any]):
    """Observation: the signals, held to their ranges. Action: the command, or its level's number.

    The reward is minus the step's cost. A failure terminates, and with `charge_failure` its cost
    counts for each step that was left too, or else failing early would pay. After `reset(seed=n)`,
    the episodes are those that `evaluate` runs with that seed.
    """

    def __init__(
        self, task: Task | StrPath, charge_failure: bool = True, render_mode: None = None
    ) -> None:
        self.task = task if isinstance(task, Task) else load_task(task)
        self._charge_failure = charge_failure
        interface, command = self.task.interface, self.task.interface.command
        self._low, self._high = np.array([item.range for item in interface.signals], np.float32).T
        self.observation_space = gymnasium.spaces.Box(self._low, self._high)
        if command.levels:
            self.action_space = gymnasium.spaces.Discrete(len(command.levels))
        else:
            self.action_space = gymnasium.spaces.Box(*np.array(command.span, np.float32)[:, None])
        self._count_size = command.counts.step
        self._bounds = idle_policy(interface).program()  # it bounds commands as a policy's are
        self._simulator, self._episode, self._is_running = None, 0, False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or self._simulator is None:
            self._simulator, self._episode = self.task.simulator(self.np_random_seed % MAX_SEED), 0
        plant, episode = self._simulator.plant, self._simulator.episode
        prepare(episode, self._episode, plant.memory)
        plant.reset(plant.memory, episode.random, episode.outputs)
        measure(episode)
        reset(self._bounds)
        self._episode, self._is_running = self._episode + 1, True
        return self._observation(episode), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._simulator is None or not self._is_running:
            raise gymnasium.error.ResetNeeded("no episode is running; call reset")
        plant, episode = self._simulator.plant, self._simulator.episode
        request(self._bounds, round(self._command_for(action) / self._count_size), episode.commands)
        drive(episode.imperfections, episode.commands, episode.acting)
        command = float(episode.commands[0])
        status = judge(
            episode, plant.step(plant.memory, episode.random, episode.acting, episode.outputs)
        )
        self._is_running, failed = status == Status.RUNNING, status == Status.FAILED
        cost = episode.cost
        charge = (
            max(cost, 0.0) * (episode.max_steps - episode.steps) * (failed and self._charge_failure)
        )
        return (
            self._observation(episode),
            -cost - charge,
            failed or status == Status.FINISHED,
            status == Status.OUT_OF_TIME,
            {"cost": cost, "command": command, "failed": failed},
        )

    def _command_for(self, action: Any) -> float:
        command, numbers = self.task.interface.command, np.ravel(action)
        if len(numbers) != 1 or not np.isfinite(numbers[0]):
            raise InputError(f"an action is one finite number, not {action!r}")
        if not command.levels:
            return float(np.clip(numbers[0], *command.span))
        if numbers[0] not in range(len(command.levels)):
            raise InputError(f"an action is 0 to {len(command.levels) - 1}, not {action!r}")
        return command.levels[int(numbers[0])]

    def _observation(self, episode: Episode) -> np.ndarray:
        signals = episode.operands[: episode.sample_size]
        sense(self._bounds, signals)
        return np.fmin(np.fmax(signals.astype(np.float32), self._low), self._high)


gymnasium.register("rigloop/task-v0", f"{__name__}:TaskEnv")
for _name in task_names():
    gymnasium.register(f"rigloop/{_name}-v0", f"{__name__}:TaskEnv", kwargs={"task": _name})
