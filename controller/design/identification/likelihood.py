"""The Gaussian likelihood of an episode from a Kalman filter's innovations, and its derivatives.

The filter is stable whether or not the plant is, and feedback does not bias it. One filter runs for
each finite difference, side by side in the last axis of every array, where loops are vectorised.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...jit import Floats, FloatTable, Ints, Struct, compiled, kernel
from .canonical_form import CanonicalForm
from .recordings import Recording

LEAST_NOISE = 1e-4  # of a sensor: what is smaller than this is not worth a state
_DIFFERENCE = 3e-6
_SETTLING, _GROWTH = 5, 0.1  # time units; and of a variance in one
_START_OUTPUT, _START_RATE = 0.03, 0.3  # standard deviations at the first sample
_CREEP = 0.03  # of the RMS speed: friction is smoothed over this


class Likelihood(NamedTuple):
    """Of each episode: its negative logarithm, and the gradient and Fisher information of that."""

    values: np.ndarray
    gradients: np.ndarray
    informations: np.ndarray
    squares: np.ndarray  # the sum of each output's squared innovations


class Data(NamedTuple):
    recordings: Sequence[Recording]
    stride: int  # the outputs of every so many samples are used
    lead: int  # so many first samples of a continued recording are left out
    zeros: np.ndarray  # the value of each output when its signal is 0

    @property
    def samples(self) -> int:
        return sum(map(len, self.recordings)) // self.stride

    def sizes(self, span: int) -> tuple[np.ndarray, np.ndarray]:
        """The deviation of each output, and of its change in a sample, as seen over `span`."""
        outputs = [recording.outputs for recording in self.recordings]
        changes = np.vstack([rows[span:] - rows[:-span] for rows in outputs])
        return np.vstack(outputs).std(axis=0), changes.std(axis=0) / span


class _Filters(Struct):
    """The state is x, then a load at each command. A matrix has a row here for each entry."""

    stepping: FloatTable  # [A B]
    drift: FloatTable
    frictions: FloatTable
    delays: FloatTable
    V: FloatTable  # its diagonal
    W: FloatTable
    P: FloatTable
    state: FloatTable
    speeds: Ints
    standstills: Floats  # the value of each of those at rest
    creeps: Floats
    stride: int
    settling_steps: int
    growth: float  # a factor

    # Workspace.
    gains: FloatTable  # for each output in turn
    variances: FloatTable
    diagonal: Floats  # of the first filter's P, a stride ago
    product: FloatTable
    ahead: FloatTable
    acting: FloatTable


def likelihood(form: CanonicalForm, data: Data, vectors: np.ndarray, free: Ints) -> Likelihood:
    """`vectors` has each episode's parameters. Derivatives are for those that `free` indexes."""
    shifts = np.zeros((len(free) + 1, vectors.shape[1]))
    shifts[range(1, len(shifts)), free] = _DIFFERENCE
    tables = _tables(form, vectors[:, np.newaxis] + shifts)
    filters, outputs, rows = _filters(form, data, tables), len(form.orders), []
    state, fields = filters.state, [(getattr(filters, name), new) for name, new in tables.items()]
    for episode, recording in enumerate(data.recordings):
        first = min(data.lead, len(recording) // 2) * recording.is_continued
        for field, values in fields:
            field[:] = values[episode]
        state[:outputs], state[outputs:] = recording.outputs[first, :, np.newaxis], 0
        used = len(range(first, len(recording), data.stride))
        errors, variances = np.empty((2, used * outputs, len(shifts)))
        seen, sent = map(np.ascontiguousarray, (recording.outputs, recording.commands))
        compiled(_run)(filters, seen, sent, first, errors, variances)
        rows.append(_scored(errors, variances))
    values, gradients, informations, squares = zip(*rows, strict=True)
    by_output = [item.reshape(-1, outputs).sum(axis=0) for item in squares]
    return Likelihood(*map(np.array, (values, gradients, informations, by_output)))


def _scored(errors: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each has a column for the parameters themselves, and then one for each difference."""
    error, variance = errors[:, 0].copy(), variances[:, 0].copy()
    errors -= error[:, np.newaxis]
    errors /= _DIFFERENCE * np.sqrt(variance)[:, np.newaxis]
    variances -= variance[:, np.newaxis]
    variances /= _DIFFERENCE * variance[:, np.newaxis]
    whitened = error / np.sqrt(variance)
    # Where the innovations are larger than expected, so is the curvature in their variance.
    excess = max(np.square(whitened).mean(), 1.0)
    value = (whitened @ whitened + np.log(variance).sum()) / 2
    gradient = whitened @ errors + (1 - whitened**2) @ variances / 2
    information = errors.T @ errors + variances.T @ variances * (excess / 2)
    return value, gradient[1:], information[1:, 1:], error**2


def _tables(form: CanonicalForm, vectors: np.ndarray) -> dict[str, np.ndarray]:
    """The filters' fields for each episode, from parameters by episode and by filter."""
    parameters, shape = form.parts(vectors), vectors.shape[:2]
    dynamics, pushes = form.sampled(parameters)
    size, total = form.size, form.size + form.commands
    noises = pushes * np.exp(parameters.process_noises)[..., np.newaxis, :]
    W = np.zeros((*shape, total, total))
    W[..., :size, :size] = noises @ noises.swapaxes(-1, -2)
    W[..., range(size, total), range(size, total)] = np.exp(2 * parameters.load_drifts)
    deviations = np.zeros(total)
    for chain in form.chains:
        deviations[chain] = _START_OUTPUT, *(_START_RATE * 3.0 ** np.arange(len(chain) - 1))
    fields = {
        "stepping": np.concatenate([dynamics.A, dynamics.B], axis=-1),
        "drift": dynamics.drift,
        "frictions": parameters.frictions,
        "delays": parameters.delays,
        "V": np.exp(2 * parameters.sensor_noises) + LEAST_NOISE**2,
        "W": W,
        "P": np.broadcast_to(np.diag(deviations**2), W.shape),
    }
    return {name: item.reshape(*shape, -1).swapaxes(1, 2) for name, item in fields.items()}


def _filters(form: CanonicalForm, data: Data, tables: dict[str, np.ndarray]) -> _Filters:
    size, outputs, total = form.size, len(form.orders), form.size + form.commands
    lanes, is_a_speed = tables["V"].shape[-1], np.equal(form.orders, 1)
    levels, rates = data.sizes(round(form.pace))
    first: dict[str, Any] = {name: item[0] for name, item in tables.items()}
    return _Filters(
        **first,
        state=np.zeros((total, lanes)),
        speeds=np.array(form.speeds),
        standstills=data.zeros * is_a_speed,
        creeps=_CREEP * np.where(is_a_speed, levels, rates * form.time_unit) + 1e-9,
        settling_steps=round(_SETTLING * form.time_unit),
        stride=data.stride,
        growth=1 + _GROWTH * data.stride / form.time_unit,
        diagonal=np.zeros(total),
        gains=np.zeros((outputs * total, lanes)),
        variances=np.zeros((outputs, lanes)),
        product=np.zeros((size * total, lanes)),
        ahead=np.zeros((total, lanes)),
        acting=np.zeros((form.commands, lanes)),
    )


@kernel
def _copy(target: Floats, source: Floats) -> None:
    for lane in range(len(target)):
        target[lane] = source[lane]


@kernel
def _add_product(total: Floats, left: Floats, right: Floats) -> None:
    for lane in range(len(total)):
        total[lane] += left[lane] * right[lane]


@kernel
def _update_covariance(filters: _Filters, output: int) -> None:
    """K = P c' / (c P c' + v), and P = P - K c P"""
    P, total, variance = filters.P, len(filters.state), filters.variances[output]
    for lane in range(len(variance)):
        variance[lane] = P[output * total + output, lane] + filters.V[output, lane]
    for row in range(total):
        gain, cross = filters.gains[output * total + row], filters.ahead[row]
        for lane in range(len(gain)):
            cross[lane] = -P[output * total + row, lane]
            gain[lane] = -cross[lane] / variance[lane]
    for row in range(total):
        for column in range(row + 1):
            entry = P[row * total + column]
            _add_product(entry, filters.gains[output * total + row], filters.ahead[column])
            _copy(P[column * total + row], entry)


@kernel
def _predict_covariance(filters: _Filters) -> None:
    """P = F P F' + W, where F is [A B] above [0 I]"""
    P, F, product = filters.P, filters.stepping, filters.product
    size, total = len(filters.drift), len(filters.state)
    product[:] = 0.0
    for row in range(size):
        for column in range(total):
            for inner in range(total):
                entry = product[row * total + column]
                _add_product(entry, F[row * total + inner], P[inner * total + column])
    for row in range(size):
        for column in range(row, total):
            entry = P[row * total + column]
            if column < size:
                _copy(entry, filters.W[row * total + column])
                for inner in range(total):
                    _add_product(entry, product[row * total + inner], F[column * total + inner])
            else:
                _copy(entry, product[row * total + column])
            _copy(P[column * total + row], entry)
    for load in range(size, total):
        for lane in range(P.shape[1]):
            P[load * total + load, lane] += filters.W[load * total + load, lane]


@kernel
def _has_grown(filters: _Filters) -> bool:
    """A gain may be kept once P has stopped growing. Before that, it need not be stable."""
    total, has_grown = len(filters.diagonal), False
    for row in range(total):
        variance = filters.P[row * total + row, 0]
        has_grown = has_grown or variance > filters.growth * filters.diagonal[row]
        filters.diagonal[row] = variance
    return has_grown


@kernel
def _delay(acting: Floats, delays: Floats, commands: FloatTable, step: int, index: int) -> None:
    """Below a delay of 0 it extrapolates, which keeps the likelihood smooth there."""
    for lane in range(len(acting)):
        if lane and delays[lane] == delays[lane - 1]:
            acting[lane] = acting[lane - 1]
            continue
        whole = int(delays[lane]) if 0 < delays[lane] < 1e6 else 0
        newer = commands[step - whole, index] if step >= whole else 0.0
        older = commands[step - whole - 1, index] if step > whole else 0.0
        acting[lane] = newer + (delays[lane] - whole) * (older - newer)


@kernel
def _predict_state(filters: _Filters, commands: FloatTable, step: int) -> None:
    state, ahead, acting, F = filters.state, filters.ahead, filters.acting, filters.stepping
    size, total, outputs = len(filters.drift), len(state), len(filters.speeds)
    for index in range(len(acting)):
        _delay(acting[index], filters.delays[index], commands, step, index)
    for row in range(size):
        _copy(ahead[row], filters.drift[row])
        for column in range(total):
            _add_product(ahead[row], F[row * total + column], state[column])
        for index in range(len(acting)):
            _add_product(ahead[row], F[row * total + size + index], acting[index])
    acting[:] = 0.0
    direction = ahead[size]
    for output in range(outputs):
        now, then = state[filters.speeds[output]], ahead[filters.speeds[output]]
        standstill, creep = filters.standstills[output], filters.creeps[output]
        for lane in range(len(direction)):
            speed = (now[lane] + then[lane]) / 2 - standstill
            direction[lane] = speed / (abs(speed) + creep)
        for index in range(len(acting)):
            _add_product(acting[index], filters.frictions[index * outputs + output], direction)
    for row in range(size):
        _copy(state[row], ahead[row])
        for index in range(len(acting)):
            _add_product(state[row], F[row * total + size + index], acting[index])


@kernel
def _run(
    filters: _Filters,
    outputs: FloatTable,
    commands: FloatTable,
    first: int,
    errors: FloatTable,
    variances: FloatTable,
) -> None:
    """Writes a row of innovations, and one of their variances, for each output that is used."""
    state, count, is_settling, written = filters.state, outputs.shape[1], True, 0
    for step in range(first, len(outputs)):
        if (step - first) % filters.stride == 0:
            if is_settling:
                is_settling = _has_grown(filters) or step - first < filters.settling_steps
            for output in range(count):
                error = errors[written]
                for lane in range(len(error)):
                    error[lane] = outputs[step, output] - state[output, lane]
                if is_settling:
                    _update_covariance(filters, output)
                _copy(variances[written], filters.variances[output])
                for row in range(len(state)):
                    _add_product(state[row], filters.gains[output * len(state) + row], error)
                written += 1
        if is_settling:
            _predict_covariance(filters)
        _predict_state(filters, commands, step)
