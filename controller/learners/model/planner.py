"""From recorded episodes to a feedback law, knowing nothing but the interface and the cost."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from ...errors import InputError
from ...grid import categories_of
from ...identification import Fit, Recording, identify
from ...learner import Brief
from ...linear import LinearLaw, LinearModel, cost_weights, design_lqr, noisy_cost, priced_quantity
from ...outcomes import Trace
from ...scales import LogScale
from ...signals import Signal

_CAUTIONS = (1, 3, 10, 30, 100, 300)
_DRIVE_STRENGTHS = (0.75, 1.33)


class Planner:
    """The model's outputs are the signals and differences that a learner looks at.

    One with a rate among the inputs is of second order. One with a sum gets integral action.
    """

    def __init__(self, brief: Brief, max_delay: int) -> None:
        self._brief, self._max_delay = brief, max_delay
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
        self._command_size = float(np.ptp(interface.command.span)) / 2

    def idle_law(self) -> LinearLaw:
        """The middle of the command's range, whatever the signals."""
        interface = self._brief.interface
        return LinearLaw(interface, {self._outputs[0]: 0.0}, float(np.mean(interface.command.span)))

    def plan(self, traces: Sequence[Trace]) -> LinearLaw | None:
        """None if the episodes give no model that feedback can stabilise."""
        # The matrices are tiny: BLAS threads would only wait on each other, up to 30 times as long.
        import scipy.linalg  # noqa: F401 (its BLAS must be loaded before it can be limited)

        with threadpool_limits(1, "blas"):
            return self._plan(traces)

    def _plan(self, traces: Sequence[Trace]) -> LinearLaw | None:
        recordings = [self._recording(trace) for trace in traces]
        fit = identify(recordings, list(self._rates), self._max_delay)
        if fit is None:
            return None
        interface, cost, model = self._brief.interface, self._brief.cost, self._in_units(fit)
        try:
            laws = [design_lqr(interface, cost, model, caution) for caution in _CAUTIONS]
        except np.linalg.LinAlgError:
            return None
        # An LQR assumes exact states, and amplifies a sensor's steps. So take the one that does
        # best on the noise that was found, even if the drive is weaker or stronger than it seemed.
        noise = dict(zip(self._outputs, fit.noise * self._sizes, strict=True))
        plants = [replace(model, drive=strength * model.drive) for strength in _DRIVE_STRENGTHS]
        law = min(
            reversed(laws),
            key=lambda law: max(noisy_cost(law, cost, plant, noise) for plant in plants),
        )
        return law if self._brief.mirror else self._about_rest(law, fit)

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
        return {place: name for place, name in enumerate(found) if name}

    def _recording(self, trace: Trace) -> Recording:
        interface, columns = self._brief.interface, []
        for name in self._outputs:
            quantity = interface.quantity(name)
            sides = [name] if isinstance(quantity, Signal) else quantity.of
            first, *rest = (trace.signals[:, interface.index(side)] for side in sides)
            columns.append(first - sum(rest))
        commands = (trace.commands - interface.command.safe) / self._command_size
        return Recording((np.column_stack(columns) - self._centres) / self._sizes, commands)

    def _in_units(self, fit: Fit) -> LinearModel:
        period_s, size = self._brief.interface.period_s, len(fit.drive)
        units = np.concatenate([self._sizes, self._sizes[list(self._rates)] / period_s])
        transition, drive = np.eye(len(self._states)), np.zeros(len(self._states))
        transition[:size, :size] = units[:, np.newaxis] * fit.transition / units
        drive[:size] = units * fit.drive / self._command_size
        for row, output in enumerate(self._sums, size):  # a sum takes in the newest sample
            transition[row, :size], drive[row] = (
                period_s * transition[output, :size],
                period_s * drive[output],
            )
        return LinearModel(self._states, transition, drive, fit.delay)

    def _about_rest(self, law: LinearLaw, fit: Fit) -> LinearLaw:
        """Shift the law to where the model rests, with its priced outputs on their targets."""
        free = np.flatnonzero(~self._is_priced)
        pulls = np.column_stack([(fit.transition - np.eye(len(fit.drive)))[:, free], fit.drive])
        *shifts, scaled_command = np.linalg.lstsq(pulls, -fit.drift)[0]
        command = self._brief.interface.command.safe + scaled_command * self._command_size
        outputs = self._centres.copy()
        outputs[free] += shifts * self._sizes[free]
        at_rest = dict.fromkeys(self._states, 0.0) | dict(zip(self._outputs, outputs, strict=True))
        fed_back = sum(gain * at_rest.get(name, command) for name, gain in law.gains.items())
        return LinearLaw(law.interface, law.gains, float(command - fed_back))
