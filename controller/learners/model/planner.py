"""From recorded episodes to a feedback law, knowing nothing but the interface and the cost."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from ...design import (
    Fit,
    LinearLaw,
    LinearModel,
    Recording,
    cost_weights,
    design_lqr,
    identify,
    priced_quantity,
)
from ...interface import LogScale, Signal
from ...policy import Policy, Trace
from ...support import InputError
from .._base import Brief
from .._grid import categories_of
from .relief import Relief
from .tuning import Conditions, tune

_LONG_EPISODE = 50  # steps
_SUM_STEPS = 100  # for which an output at the end of its span fills an added sum
_ZERO_ERROR = 0.01  # of half its span: a sensor's zero moves from one start-up to the next
_LEAST_ROOM = 0.2  # of half the command's span
# In simulation the fit is the mean of a spread of machines. On a rig it is the machine.
_SIMULATION_MARGIN_WEIGHT, _RIG_MARGIN_WEIGHT = 2.0, 0.05


class Planner:
    """The model's outputs are the signals and differences that a learner looks at.

    One with a rate among the inputs is of second order. One with a sum gets integral action.
    """

    def __init__(self, brief: Brief, max_delay: int, pace: int, is_on_a_rig: bool = False) -> None:
        self._brief, self._max_delay, self._pace = brief, max_delay, pace
        self._is_on_a_rig = is_on_a_rig
        interface = brief.interface
        self._outputs = [name for name in interface.default_inputs if self._is_output(name)]
        if not self._outputs:
            raise InputError("it needs a signal on an even scale, and without categories")
        self._rates = self._inputs_of_outputs("rate")
        self._sums = self._inputs_of_outputs("sum")
        self._states = [*self._outputs, *self._rates.values(), *self._sums.values()]
        cost_weights(interface, brief.cost, self._states)
        targets = {
            priced_quantity(interface, term.of, term.minus): term.target
            for term in brief.cost.terms
        }
        spans = np.array([interface.span(name) for name in self._outputs])
        self._is_priced = np.array([name in targets for name in self._outputs])
        self._centres = np.array(
            [
                targets.get(name, span.mean())
                for name, span in zip(self._outputs, spans, strict=True)
            ]
        )
        self._sizes = np.ptp(spans, axis=1) / 2
        rate_sizes = self._sizes[list(self._rates)] / interface.period_s
        self._units = np.concatenate([self._sizes, rate_sizes])  # of the fit's state
        self._command_size = float(np.ptp(interface.command.span)) / 2

    def idle(self) -> Policy:
        """Whatever the signals: the middle of the command's range, or on a rig its safe value."""
        interface, command = self._brief.interface, self._brief.interface.command
        idle = command.safe if self._is_on_a_rig else float(np.mean(command.span))
        return LinearLaw(interface, {self._outputs[0]: 0.0}, idle).policy()

    def fit(self, traces: Sequence[Trace]) -> Fit | None:
        """None while there is too little to go on."""
        recordings = [self._recording(trace) for trace in traces]
        with _one_thread():
            return identify(
                recordings, list(self._rates), self._max_delay, self._pace, self._is_on_a_rig
            )

    def plan(self, fit: Fit) -> Policy | None:
        """The LQR, which is stiff and so survives a poor fit. None if no feedback stabilises it."""
        with _one_thread(), suppress(np.linalg.LinAlgError):
            law = design_lqr(self._brief.interface, self._brief.cost, self._in_units(fit))
            return self._about_rest(law, fit).policy()
        return None

    def polish(self, fit: Fit) -> Policy | None:
        """That law, tuned. On a rig it also takes out the machine's friction and offsets."""
        with _one_thread():
            if self._is_on_a_rig and not self._sums and self._rates:
                with suppress(np.linalg.LinAlgError, InputError):
                    return self._with_a_sum(fit)
            with suppress(np.linalg.LinAlgError):
                return self._tuned(fit)
        return None

    def _with_a_sum(self, fit: Fit) -> Policy:
        """Of the output that pulls least on the others, since an offset displaces that most."""
        pulls = np.linalg.norm(fit.transition - np.eye(len(fit.drive)), axis=0)
        index = min(self._rates, key=lambda index: (not self._is_priced[index], pulls[index]))
        if self._centres[index] or not self._is_priced[index]:
            raise InputError("only an output whose target is zero can be summed")
        interface = self._brief.interface
        reach = self._sizes[index] * _SUM_STEPS * self._pace * interface.period_s
        interface, name = interface.with_input("sum", self._outputs[index], span=(-reach, reach))
        brief = replace(self._brief, interface=interface)
        return Planner(brief, self._max_delay, self._pace, True)._tuned(fit, name)

    def _tuned(self, fit: Fit, unpriced: str | None = None) -> Policy:
        interface, cost, model = self._brief.interface, self._brief.cost, self._in_units(fit)
        conditions = self._conditions(fit, model, unpriced)
        law = tune(design_lqr(interface, cost, model), cost, model, conditions)
        policy = self._about_rest(law, fit).policy()
        return conditions.relief.added_to(policy) if conditions.relief else policy

    def _conditions(self, fit: Fit, model: LinearModel, unpriced: str | None) -> Conditions:
        brief, units, outputs = self._brief, self._units[:, np.newaxis], len(self._outputs)
        command, unfitted = brief.interface.command, (0, len(self._sums))
        # A sensor's offset acts as a drift. With a mirror, the law cannot take out the mean one.
        shifts = _ZERO_ERROR * (np.eye(len(fit.drive)) - fit.transition)[:, :outputs]
        drift = fit.drift_covariance + np.outer(fit.drift, fit.drift) * bool(brief.mirror)
        drift = max(drift, shifts @ shifts.T, key=np.trace)
        frictions = np.pad(np.pad(units * fit.frictions, ((0, 0), (outputs, 0))), unfitted)
        rest = command.safe if brief.mirror else self._rest(fit)[1]
        least = _LEAST_ROOM * self._command_size
        return Conditions(
            np.pad(fit.noise * self._sizes, (0, len(self._states) - outputs)),
            np.pad(units * drift * units.T, unfitted),
            frictions,
            Relief.of(brief.interface, model, frictions) if self._is_on_a_rig else None,
            unpriced,
            (min(command.span[0] - rest, -least), max(command.span[1] - rest, least)),
            brief.episode_steps,
            self._pace,
            _RIG_MARGIN_WEIGHT if self._is_on_a_rig else _SIMULATION_MARGIN_WEIGHT,
        )

    def _is_output(self, name: str) -> bool:
        interface = self._brief.interface
        quantity = interface.quantity(name)
        sources = [name] if isinstance(quantity, Signal) else quantity.of
        return (isinstance(quantity, Signal) or quantity.kind == "difference") and all(
            isinstance(interface.quantity(source), Signal)
            and not isinstance(interface.scales[source], LogScale)
            and not categories_of(interface, source)
            for source in sources
        )

    def _inputs_of_outputs(self, kind: str) -> dict[int, str]:
        found = (self._brief.interface.find_input(kind, name) for name in self._outputs)
        return {index: name for index, name in enumerate(found) if name}

    def _recording(self, trace: Trace) -> Recording:
        interface, columns = self._brief.interface, []
        for name in self._outputs:
            quantity = interface.quantity(name)
            sides = [name] if isinstance(quantity, Signal) else quantity.of
            first, *rest = (trace.signals[:, interface.index(side)] for side in sides)
            columns.append(first - sum(rest))
        commands = (trace.commands - interface.command.safe) / self._command_size
        outputs = (np.column_stack(columns) - self._centres) / self._sizes
        # What was sent before an episode on a rig is not known. A short one has no rows to spare.
        is_long = len(commands) >= _LONG_EPISODE * self._pace
        return Recording(outputs, commands, self._max_delay * (self._is_on_a_rig and is_long))

    def _in_units(self, fit: Fit) -> LinearModel:
        period_s, size = self._brief.interface.period_s, len(fit.drive)
        units = self._units
        transition, drive = np.eye(len(self._states)), np.zeros(len(self._states))
        transition[:size, :size] = units[:, np.newaxis] * fit.transition / units
        drive[:size] = units * fit.drive / self._command_size
        for row, output in enumerate(self._sums, size):  # a sum takes in the newest sample
            transition[row, :size], drive[row] = (
                period_s * transition[output, :size],
                period_s * drive[output],
            )
        return LinearModel(self._states, transition, drive, fit.delay)

    def _rest(self, fit: Fit) -> tuple[np.ndarray, float]:
        """The outputs and the command at rest, with the priced outputs on their targets."""
        free = np.flatnonzero(~self._is_priced)
        pulls = np.column_stack([(fit.transition - np.eye(len(fit.drive)))[:, free], fit.drive])
        *shifts, scaled_command = np.linalg.lstsq(pulls, -fit.drift)[0]
        outputs = self._centres.copy()
        outputs[free] += shifts * self._sizes[free]
        return outputs, self._brief.interface.command.safe + scaled_command * self._command_size

    def _about_rest(self, law: LinearLaw, fit: Fit) -> LinearLaw:
        if self._brief.mirror:
            return law
        outputs, command = self._rest(fit)
        at_rest = dict.fromkeys(self._states, 0.0) | dict(zip(self._outputs, outputs, strict=True))
        fed_back = sum(gain * at_rest.get(name, command) for name, gain in law.gains.items())
        return LinearLaw(law.interface, law.gains, float(command - fed_back))


def _one_thread() -> AbstractContextManager[object]:
    """The matrices are tiny: on a busy machine, BLAS threads made planning 30 times slower."""
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded before it can be limited)

    return threadpool_limits(1, "blas")
