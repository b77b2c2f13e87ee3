"""A Gymnasium environment, with its observation and its action flattened."""

import math
import sys
import traceback
import warnings
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ....controller import InputError
from ....controller.interface import MAX_COMMANDS, MAX_SIGNALS
from ....controller.policy import Status
from ...engine import UnnamedPlantError

# As plain numbers, since an enum's value is slow to read at every step.
_RUNNING, _OUT_OF_TIME, FINISHED = map(int, (Status.RUNNING, Status.OUT_OF_TIME, Status.FINISHED))


class Environment:
    """Raises InputError, also for whatever the environment itself raises."""

    def __init__(self, name: str, options: Mapping[str, Any], folder: Path | None) -> None:
        self.name = f"gym:{name}"
        self._env = _make(name, options, folder)
        from gymnasium import spaces

        seen, taken = self._env.observation_space, self._env.action_space
        if not isinstance(seen, spaces.Box) or not 1 <= seen.low.size <= MAX_SIGNALS:
            raise InputError(
                f"its observation is {seen!s:.80}, but must be a Box of 1 to {MAX_SIGNALS} numbers"
            )
        self.bounds = [*zip(_decimals(seen.low), _decimals(seen.high), strict=True)]
        match taken:
            case spaces.Discrete():
                low, high = taken.start, taken.start + taken.n - 1
            case spaces.MultiDiscrete():
                low, high = taken.start, taken.start + taken.nvec - 1
            case spaces.MultiBinary():
                low, high = np.zeros(taken.shape), np.ones(taken.shape)
            case spaces.Box():
                low, high = taken.low, taken.high
            case _:
                low = high = np.empty(0)
        if not 1 <= low.size <= MAX_COMMANDS:
            raise InputError(
                f"its action is {taken!s:.80}, but must be Discrete, or a Box, MultiDiscrete or "
                f"MultiBinary of 1 to {MAX_COMMANDS} numbers"
            )
        self.spans = [*zip(_decimals(low), _decimals(high), strict=True)]
        self.is_discrete = not np.issubdtype(taken.dtype, np.floating)
        self._action_type = None if isinstance(taken, spaces.Discrete) else taken.dtype
        self._action_shape = taken.shape or ()

    @property
    def spec(self) -> Any:
        return self._env.spec

    @property
    def period_s(self) -> float:
        """Gymnasium has no word for it, but its own environments use these two."""
        for key in ("dt", "tau"):
            period_s = getattr(self._env.unwrapped, key, None)
            if isinstance(period_s, Real) and 1e-6 <= float(period_s) <= 86400:
                return _decimals(np.array(period_s))[0]
        return 1.0

    def reset(self, seed: int, observation: np.ndarray) -> None:
        try:
            seen, _ = self._env.reset(seed=seed)
            observation[:] = np.reshape(seen, observation.shape)
        except Exception as error:
            raise InputError(f"{self.name}: reset failed: {_described(error)}") from error

    def step(self, commands: Sequence[float], observation: np.ndarray) -> tuple[float, int]:
        """The cost, and the Status. To be terminated is no failure: the reward says what it is."""
        action = self._action_for(commands)
        try:
            seen, reward, terminated, truncated, _ = self._env.step(action)
            is_flat = type(seen) is np.ndarray and seen.shape == observation.shape
            observation[...] = seen if is_flat else np.reshape(seen, observation.shape)
            cost = -float(reward if isinstance(reward, float) else np.asarray(reward).item())
        except Exception as error:
            raise InputError(f"{self.name}: step failed: {_described(error)}") from error
        if not math.isfinite(cost):
            raise InputError(f"{self.name}: a reward was {-cost}")
        if terminated:
            return cost, FINISHED
        return cost, _OUT_OF_TIME if truncated else _RUNNING

    def close(self) -> None:
        self._env.close()

    def _action_for(self, commands: Sequence[float]) -> Any:
        if self._action_type is None:
            (command,), ((low, high),) = commands, self.spans
            return round(low if command < low else high if command > high else command)
        values = [
            min(max(x, low), high) for x, (low, high) in zip(commands, self.spans, strict=True)
        ]
        action = np.array([*map(round, values)] if self.is_discrete else values, self._action_type)
        return action.reshape(self._action_shape)


def _make(name: str, options: Mapping[str, Any], folder: Path | None) -> Any:
    # What a stored task needs and this machine lacks is no fault of the file.
    refusal = UnnamedPlantError if folder is None else InputError
    try:
        import gymnasium
    except ImportError:
        raise refusal("an environment needs Gymnasium: pip install gymnasium") from None
    folders = [str(folder)] * (":" in name)
    sys.path[:0] = folders
    try:
        with warnings.catch_warnings(action="ignore"):  # of newer versions, and of spaces' types
            return gymnasium.make(name, **{"disable_env_checker": True, **options})
    except gymnasium.error.UnregisteredEnv as error:
        raise refusal(f"{error} For one of your own, write gym:MODULE:ID") from None
    except (gymnasium.error.Error, ImportError) as error:
        raise refusal(str(error)) from None
    except Exception as error:
        raise refusal(f"it cannot be made: {_described(error)}") from error
    finally:
        for added in folders:
            sys.path.remove(added)


def _described(error: Exception) -> str:
    """With the last line that it passed, unless that is ours or Gymnasium's own."""
    while isinstance(error.__context__, type(error)):  # Gymnasium raises some anew
        error = error.__context__
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f" ({Path(frame.filename).name}, line {frame.lineno})" * (frame.filename != __file__)
    return f"{type(error).__name__}: {error}{where}"


def _decimals(numbers: np.ndarray | np.generic) -> list[float]:
    """A float32's 0.6 is 0.6, and not 0.60000002."""
    return [float(str(number + 0)) for number in numbers.ravel()]
