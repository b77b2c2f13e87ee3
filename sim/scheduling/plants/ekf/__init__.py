"""A user's own extended Kalman filter, to be scheduled. See `docs/nonlinear-filters.md`."""

from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import create_model

from .....controller import Command, InputError, Policy
from .....controller.jit import Bytes, Floats, Random, in_one_lane, slot_within
from .....controller.kalman import factorise
from .....controller.support import Model, load_toml
from ....engine import COST, Parameters, Plant, Reset, State, Step
from ....plants import check_distinct, check_keys, find_code, parse_keys
from ....plants.python import RESERVED, Source
from ....task import BUILT_IN_CODE
from ..kalman import Kalman, Timing, Unobservable, kernels
from . import filtering
from .defaults import nonlinear_defaults
from .description import (
    KEYS,
    WEIGHTED_VARIANCE,
    FixedKeys,
    Nonlinear,
    Sensors,
    refuse_other_letters,
)
from .filtering import LOST_STEPS, Extended, Linearisation
from .functions import Functions, Trial, added_noise

__all__ = [
    "ERROR_SUM",
    "LOST_STEPS",
    "NEES_SUMS",
    "VARIANCE_SUM",
    "ExtendedKalman",
    "is_nonlinear_filter",
    "model_for",
]

# Outputs that sum an episode's steps so far, to judge the filter by. The first two follow a state.
VARIANCE_SUM, ERROR_SUM = "_variance_sum", "_squared_error_sum"
NEES_SUMS = "nees_sum", "degrees_of_freedom_sum"


class _Sensors(Model):
    sensors: Sensors


class ExtendedKalman(Kalman):
    def __init__(self, given: Mapping[str, Any], folder: Path | None) -> None:
        table, timing = given["plant"], Timing.of(given)
        if not table.keys() & {"derivatives", "step"}:
            refuse_other_letters(table, {})
        self._timing = timing
        self._keys = keys = parse_keys(FixedKeys, table)
        if keys.step and "W_per_s" in table:
            raise InputError("plant: W_per_s needs derivatives; with step, give W for one step")
        file = keys.file_and_function[0]
        source = Source(find_code(file, folder))
        self._functions = functions = Functions(
            source, keys, parse_keys(_Sensors, table).sensors, _signal_names(given)
        )
        fields: dict[str, Any] = functions.parameter_fields(table)
        refuse_other_letters(table, fields)
        check_keys(table, fields, [*KEYS, *(fields.keys() & Nonlinear.model_fields)], Nonlinear)
        check_distinct([*RESERVED, *keys.states, *keys.known_inputs, *fields])
        is_own = not file.startswith(BUILT_IN_CODE)
        super().__init__(
            parameters=create_model("Parameters", __base__=Nonlinear, **fields),
            outputs={COST: ""},
            command_units=("",),
            command_range=(0.0, np.inf),
            scenario=(
                *Nonlinear.model_fields.keys() - {"P0_scale", "W_scale"},
                *(n for n in fields if n.startswith("start_")),
            ),
            fixed_keys=tuple(FixedKeys.model_fields.keys() - {"states"}),
            file=file * is_own,
            other_files=(*source.neighbours, *source.data_files),
            runs_code=is_own,
            state=kernels.Tracker,
            reset=kernels.reset,
            step=kernels.step,
        )
        parameters = self.parse(table)
        self._trial = Trial(functions, parameters, timing.period_s, timing.least_steps)
        if not np.any(self.described(parameters.nominal).W) and "W" not in table:
            raise InputError(
                "plant: it has no process noise; give W or W_per_s, or have "
                f"{functions.dynamics.__name__} take an argument called noise"
            )
        # They cost a linearisation of each sensor in every step, so only a task that uses one pays.
        traces = [WEIGHTED_VARIANCE, *self.described(parameters.nominal).reduction_names]
        is_used = "signals" not in given or set(traces) & set(_signal_names(given))
        self._traces = traces if is_used else []
        check_distinct([*super().outputs_of(parameters.nominal), *self._own_outputs])
        self.specimen = self.new_state(parameters.nominal, timing.period_s, 1)
        self.states = _states(keys, self.specimen)
        self._kernels: dict[str, tuple[Reset, Step]] = {}

    def described(self, nominal: Mapping[str, Any]) -> Nonlinear:
        return self._trial.linearised(Nonlinear.model_construct(**nominal))

    def outputs_of(self, nominal: Mapping[str, Any]) -> Mapping[str, str]:
        return {**super().outputs_of(nominal), **dict.fromkeys(self._own_outputs, "")}

    def new_state(  # pyright: ignore[reportIncompatibleMethodOverride]
        self, nominal: Mapping[str, Any], period_s: float, steps: int
    ) -> Extended:
        given, wiring = Nonlinear.model_construct(**nominal), self._trial.wiring(False)
        size, (directions, variances) = len(given.A), factorise(np.array(given.P0))
        tracker = super().new_state(nominal, period_s, steps)
        tracker.blocks[0].transition[...] = 0  # a constant, so each other A would be compiled for
        return Extended(
            numbers=self._trial.numbers_for(nominal),
            truth=np.zeros(size),
            tracker=tracker,
            process=_linearisation(added_noise(given, period_s), size, len(wiring.process.noises)),
            sensors=[
                _linearisation(np.array(sensor.R), size, len(function.noises))
                for sensor, function in zip(given.sensors, wiring.sensors, strict=True)
            ],
            start_root=directions * np.sqrt(variances),
            error_limits=np.where(given.is_weighed, given.divergence_deviations**2.0, np.inf),
            sums=np.zeros(2 * size + len(NEES_SUMS)),
        )

    def new_plant(self, nominal: Mapping[str, Any], period_s: float, steps: int) -> Plant:
        """Its kernels are compiled for the constants of its memory."""
        state, has_intensity = self.new_state(nominal, period_s, steps), bool(nominal["W_per_s"])
        shape = f"{has_intensity} {state.memory.view(np.int64)[state.fixed_slots()].tolist()}"
        if shape not in self._kernels:
            first_output = len(super().outputs_of(nominal))
            wiring = self._trial.wiring(has_intensity, bool(self._traces), first_output)

            def reset(memory: Bytes, random: Random, outputs: Floats) -> None:
                filtering.reset(wiring, Extended.at(memory), random, outputs)

            def step(memory: Bytes, random: Random, commands: Floats, outputs: Floats) -> int:
                return filtering.step(wiring, Extended.at(memory), random, commands[0], outputs)

            turns = [function.turns for function in (wiring.process, *wiring.sensors)]
            key = self._trial.equations.key
            key = key and f"{key} {shape} {turns} {self._trial.slots} {len(self._traces)}"
            self._kernels[shape] = (
                in_one_lane(reset, Reset, key and f"reset {key}", state),
                in_one_lane(step, Step, key and f"step {key}", state),
            )
        return Plant(*self._kernels[shape], state.memory, Extended)

    def slot_of(self, name: str) -> int:
        """What may vary comes before anything whose size does."""
        assert isinstance(self.specimen, Extended)
        memory, slots = self.specimen.memory, self._trial.slots
        if name in slots:
            return slot_within(memory, self.specimen.numbers) + slots[name]
        start = 0 if name.isdecimal() else slot_within(memory, self.specimen.tracker.memory)
        return start + super().slot_of(name)

    def explain(self, error: Exception) -> None:
        self._trial.equations.explain(error)

    def check_learnable(self, nominal: Mapping[str, Any], commands: Sequence[Command]) -> None:
        super().check_learnable(nominal, commands)
        given = self.described(nominal)
        unseen = Unobservable(given, given.sensors)
        is_unseen = given.is_weighed & unseen.is_involved & unseen.is_untold
        if names := ", ".join(compress(given.state_names, is_unseen)):
            raise InputError(
                f"no sensor can observe {names}, so no schedule changes its error; check "
                f"{given.equations}, add a sensor, or take it out of the cost"
            )
        if self._timing.duration_s is None:
            is_drifting = self._trial.drifting_states(given, self._timing.least_steps)
            if names := ", ".join(compress(given.state_names, is_drifting)):
                raise InputError(
                    f"no sensor can observe a mixture of {names} along any one path, so the error "
                    f"grows under any schedule; check {given.equations}, or add a sensor. For a "
                    "track that lasts only so long, give duration_s"
                )

    def task_defaults(self, parameters: Parameters, given: Mapping[str, Any]) -> dict[str, Any]:
        linear = super().task_defaults(parameters, given)
        description = self.described(parameters.nominal)
        return nonlinear_defaults(linear, description, self._keys, self._trial, given)

    @property
    def _own_outputs(self) -> list[str]:
        keys = self._keys
        sums = [state + ending for ending in (VARIANCE_SUM, ERROR_SUM) for state in keys.states]
        estimates = [f"{state}_estimate" for state in keys.states]
        signals = [*self._traces, *estimates, *keys.known_inputs, *self._functions.signals]
        return [*signals, *sums, *NEES_SUMS]


def model_for(given: Mapping[str, Any], folder: Path | None) -> ExtendedKalman:
    return ExtendedKalman(given, folder)


def is_nonlinear_filter(policy: Policy) -> bool:
    """Whether it schedules one. This runs none of its code."""
    match load_toml(policy.origin.task_text):
        case {"plant": {"model": "ekf" | "cubic"}}:
            return True
    return False


def _signal_names(given: Mapping[str, Any]) -> list[str]:
    """They are validated later."""
    signals = given.get("signals")
    signals = signals if isinstance(signals, list) else []
    return [str(signal.get("name")) for signal in signals if isinstance(signal, dict)]


def _states(keys: FixedKeys, state: Extended) -> dict[str, State]:
    kalman, numbers = state.tracker.blocks[0].kalman, range(1, len(keys.states) + 1)
    arrays = [
        (state.truth, [f"true_{name}" for name in keys.states]),
        (kalman.state, [f"{name}_estimate" for name in keys.states]),
        (kalman.covariance, [f"covariance_{i}_{j}" for i in numbers for j in numbers]),
    ]
    return {
        name: State(f"{slot}")
        for array, names in arrays
        for slot, name in enumerate(names, slot_within(state.memory, array))
    } | {name: State(name) for name in (*keys.known_inputs, "spent")}


def _linearisation(noise: np.ndarray, states: int, own_noises: int) -> Linearisation:
    directions, variances = factorise(noise)
    vectors = dict.fromkeys(["values", "diagonal", "readings"], np.zeros(len(noise)))
    return Linearisation(
        directions=directions[:, variances > 0],
        variances=variances[variances > 0],
        evaluations=1 + states + own_noises,
        jacobian=np.zeros((len(noise), states)),
        noise_jacobian=np.zeros((len(noise), own_noises)),
        noise=noise,
        **vectors,
    )
