"""From recorded episodes to a feedback law, knowing nothing but the interface and the cost."""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from ...errors import InputError
from ...grid import categories_of
from ...identification import Fit, Recording, identify
from ...learner import Brief
from ...linear import LinearLaw, LinearModel, cost_weights, design_lqr, priced_quantity
from ...outcomes import Trace
from ...scales import LogScale
from ...signals import Signal
from .tuning import Disturbances, tune

_LONG_EPISODE = 50  # steps


class Planner:
    """The model's outputs are the signals and differences that a learner looks at.

    One with a rate among the inputs is of second order. One with a sum gets integral action.
    """

    def __init__(self, brief: Brief, max_delay: int, pace: int) -> None:
        self._brief, self._max_delay, self._pace = brief, max_delay, pace
        self.is_on_a_rig = False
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

    def idle_law(self) -> LinearLaw:
        """Whatever the signals: the middle of the command's range, or on a rig its safe value."""
        interface, command = self._brief.interface, self._brief.interface.command
        idle = command.safe if self.is_on_a_rig else float(np.mean(command.span))
        return LinearLaw(interface, {self._outputs[0]: 0.0}, idle)

    def plan(self, traces: Sequence[Trace], tuned: bool = False) -> LinearLaw | None:
        """The LQR for the fit, which is stiff and so survives a poor one, or that law tuned for the
        noise. None if the episodes give no model that feedback can stabilise."""
        import scipy.linalg  # noqa: F401 (its BLAS must be loaded before it can be limited)

        interface, cost = self._brief.interface, self._brief.cost
        recordings = [self._recording(trace) for trace in traces]
        # The matrices are tiny: on a busy machine, BLAS threads made this 30 times slower.
        with threadpool_limits(1, "blas"):
            fit = identify(recordings, list(self._rates), self._max_delay, self._pace)
            if fit is None:
                return None
            model = self._in_units(fit)
            try:
                law = design_lqr(interface, cost, model)
                if tuned:
                    law = tune(law, cost, model, self._disturbances(fit))
            except np.linalg.LinAlgError:
                return None
        return law if self._brief.mirror else self._about_rest(law, fit)

    def _disturbances(self, fit: Fit) -> Disturbances:
        unfitted = (0, len(self._sums))
        drift = self._units[:, np.newaxis] * fit.drift_covariance * self._units
        noise = np.pad(fit.noise * self._sizes, (0, len(self._states) - len(self._outputs)))
        return Disturbances(noise, np.pad(drift, unfitted))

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
        outputs = (np.column_stack(columns) - self._centres) / self._sizes
        # What was sent before an episode on a rig is not known. A short one has no rows to spare.
        is_long = len(commands) >= _LONG_EPISODE * self._pace
        return Recording(outputs, commands, self._max_delay * (self.is_on_a_rig and is_long))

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
