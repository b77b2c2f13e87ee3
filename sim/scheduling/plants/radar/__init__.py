"""The thesis's radar: an iterated extended Kalman filter tracks one falling object to a hand-off.

`docs/scheduling.md` has the model and its assumptions.
"""

import math
from typing import Annotated, Any

import numpy as np
from numba.core.types import int64
from pydantic import Field

from .....controller import InputError
from .....controller.jit import (
    Bytes,
    Floats,
    FloatTable,
    Random,
    Struct,
    kernel,
    normal,
    reseed,
    uniform,
)
from .....controller.jit.elementary import exp
from .....controller.kalman import Filter, copy_matrix, iterate, keep_prior, predict_covariance
from .....controller.policy import Status
from .....controller.support import Flag, NonNegative, Number, Positive
from ....engine import COST, BuiltIn, Matrix, State, array_states, check_shape
from . import beam
from .motion import DRAG, STATES, Motion, advance, from_ground, place_radar, vertical
from .vectors import length, plus, scaled, store, vector_at

_FEET_PER_MILE = 5280.0
_START_DISTANCE_FT, _START_HEIGHT_FT = 300_000.0, 150_000.0  # from the target
_START_SPEED_FT_S, _START_FALL_FT_S = 13_000.0, 6100.0
_START_DRAG_PER_FT = 4.65e-8
_START_COVARIANCE = np.diag([1e6, 1e6, 1e6, 1e4, 1e4, 1e4, 1e-14])
_DRAG_NOISE_INTENSITY = 1e-18
_ITERATIONS = 4
_MAX_STEPS = 2000  # an object that is not down by then is a failed hand-off


class _Track(Struct):
    """First in memory, so that the number of routes does not move the state vector."""

    truth: Floats = np.zeros(STATES)
    kalman: Filter = Filter.starting_at(np.zeros(STATES), _START_COVARIANCE)


class Parameters(_Track):
    routes_mi: Matrix  # each row is a source's east and north, then a target's
    route: Annotated[Number, Field(ge=1, multiple_of=1)]
    latitude_deg: Annotated[Number, Field(ge=-90, le=90)]
    azimuth_deg: Number
    tilt_deg: Annotated[Number, Field(ge=0, le=90)]
    reference_range_ft: Positive  # at which a full pulse is received with an energy of 1
    noise_intensity_ft2_s3: NonNegative
    pointing_limit_rad: Positive
    pointing_penalty: NonNegative
    hand_off_altitude_ft: NonNegative
    hand_off_limit_ft: Positive
    hand_off_penalty: NonNegative
    # For practice: a slope tells a learner more than a cliff does.
    hand_off_softness: NonNegative = 0.0
    hand_off_slope: NonNegative = 0.0
    hand_off_aim: NonNegative = 1.0  # the ratio at which both begin
    commands_received_energy: Annotated[Flag, int64] = False


class Radar(Parameters):
    period_s: float
    motion: Motion = Motion()
    start_covariance: FloatTable = _START_COVARIANCE
    noise: FloatTable = np.zeros((STATES, STATES))  # of one step
    transition: FloatTable = np.zeros((STATES, STATES))
    echo_random: Random = Random()
    jacobian: FloatTable = np.zeros((3, STATES))
    variances: Floats = np.zeros(3)
    residuals: Floats = np.zeros(3)
    steps: int = 0
    pointing_ratio: float = 0.0
    altitude_ft: float = 0.0
    energy: float = 0.0
    lost: int = 0
    failed_hand_off: int = 0


def _check(given: Any) -> None:
    routes = given.routes_mi
    check_shape("routes_mi", routes, len(routes), 4, "a source's east and north, then a target's")
    if given.route > len(routes):
        raise InputError(f"route is {given.route:g}, but routes_mi has {len(routes)} rows")
    if any(route[:2] == route[2:] for route in routes):
        raise InputError("routes_mi: a source must not be its own target")


@kernel
def _range_ratio(radar: Radar, state: Floats) -> float:
    return length(vector_at(state, 0)) / radar.reference_range_ft


@kernel
def _judge_track(radar: Radar) -> float:
    """Bring the pointing ratio and the altitude up to date. Returns the rate of descent."""
    kalman = radar.kalman
    error = beam.pointing_error(vector_at(kalman.state, 0), kalman.covariance)
    radar.pointing_ratio = error / radar.pointing_limit_rad
    up, _, radar.altitude_ft = vertical(radar.motion, kalman.state)
    return -(up[0] * kalman.state[3] + up[1] * kalman.state[4] + up[2] * kalman.state[5])


@kernel
def _report(radar: Radar, cost: float, outputs: Floats) -> None:
    state, descent = radar.kalman.state, _judge_track(radar)
    to_go_ft = max(radar.altitude_ft - radar.hand_off_altitude_ft, 0.0)
    outputs[0] = cost
    outputs[1] = radar.pointing_ratio
    outputs[2] = beam.position_error(radar.kalman.covariance) / radar.hand_off_limit_ft
    outputs[3] = _range_ratio(radar, state)
    outputs[4] = to_go_ft / (max(descent, 1.0) * radar.period_s)
    outputs[5] = radar.altitude_ft
    outputs[6] = state[2] / length(vector_at(state, 0))
    outputs[7], outputs[8], outputs[9] = radar.energy, radar.lost, radar.failed_hand_off


@kernel
def _pulse(radar: Radar, random: Random, energy: float) -> None:
    """The echo depends on the true position, and the filter's idea of its noise on the estimate."""
    kalman, variances, position = radar.kalman, radar.variances, vector_at(radar.truth, 0)
    received = energy / _range_ratio(radar, radar.truth) ** 4
    if position[2] <= 0 or uniform(random) >= beam.detection_chance(received):
        return
    beam.noise_variances(position, received, variances)
    for axis in range(3):
        radar.residuals[axis] = math.sqrt(variances[axis]) * normal(random)
    echo = plus(beam.sight(position), 1.0, vector_at(radar.residuals, 0))
    expected = energy / _range_ratio(radar, kalman.state) ** 4
    beam.noise_variances(vector_at(kalman.state, 0), expected, variances)
    keep_prior(kalman)
    iterations = 0
    while iterations < _ITERATIONS:  # not unrolled, as a range would be
        position = vector_at(kalman.state, 0)
        beam.sight_jacobian(position, radar.jacobian)
        store(plus(echo, -1.0, beam.sight(position)), radar.residuals, 0)
        radar.residuals[2] -= math.tau * np.rint(radar.residuals[2] / math.tau)
        iterate(kalman, radar.jacobian, variances, radar.residuals)
        iterations += 1


@kernel
def _hand_off(radar: Radar) -> float:
    """Its penalty."""
    ratio = beam.position_error(radar.kalman.covariance) / radar.hand_off_limit_ft
    radar.failed_hand_off = ratio > 1 or radar.altitude_ft >= radar.hand_off_altitude_ft
    fraction, excess = 1.0 * radar.failed_hand_off, ratio - radar.hand_off_aim
    if radar.hand_off_softness:
        fraction = 1 / (1 + exp(-excess / radar.hand_off_softness))
    return radar.hand_off_penalty * fraction + radar.hand_off_slope * max(excess, 0.0)


@kernel
def _fly(radar: Radar, random: Random) -> None:
    advance(radar.motion, radar.truth, radar.period_s)
    for i in range(3, STATES):
        radar.truth[i] += math.sqrt(radar.noise[i, i]) * normal(random)
    advance(radar.motion, radar.kalman.state, radar.period_s)
    jacobian, transition, period_s = radar.motion.jacobian, radar.transition, radar.period_s
    for i in range(STATES):
        for j in range(STATES):
            transition[i, j] = (i == j) + period_s * jacobian[i, j]
    predict_covariance(radar.kalman, transition, radar.noise)


@kernel
def reset(memory: Bytes, random: Random, outputs: Floats) -> None:
    radar = Radar.at(memory)
    motion, truth, route = radar.motion, radar.truth, radar.routes_mi[int(radar.route) - 1]
    latitude, azimuth = math.radians(radar.latitude_deg), math.radians(radar.azimuth_deg)
    place_radar(motion, latitude, azimuth, math.radians(radar.tilt_deg))
    back = (route[0] - route[2], route[1] - route[3], 0.0)
    back = scaled(1 / length(back), back)
    above_target = (route[2] * _FEET_PER_MILE, route[3] * _FEET_PER_MILE, _START_HEIGHT_FT)
    store(from_ground(motion, plus(above_target, _START_DISTANCE_FT, back)), truth, 0)
    store(
        from_ground(motion, plus((0.0, 0.0, -_START_FALL_FT_S), -_START_SPEED_FT_S, back)), truth, 3
    )
    truth[DRAG] = radar.kalman.state[DRAG] = _START_DRAG_PER_FT
    copy_matrix(radar.start_covariance, radar.kalman.covariance, 1.0)
    for i in range(DRAG):
        radar.kalman.state[i] = truth[i] + math.sqrt(radar.start_covariance[i, i]) * normal(random)
    for i in range(3, DRAG):
        radar.noise[i, i] = radar.noise_intensity_ft2_s3 * radar.period_s
    radar.noise[DRAG, DRAG] = _DRAG_NOISE_INTENSITY * radar.period_s
    radar.steps = radar.lost = radar.failed_hand_off = 0
    radar.energy = 0.0
    _report(radar, 0.0, outputs)


@kernel
def step(memory: Bytes, random: Random, commands: Floats, outputs: Floats) -> int:
    command = commands[0]
    radar = Radar.at(memory)
    if radar.commands_received_energy:
        command *= _range_ratio(radar, radar.kalman.state) ** 4
    cost = energy = min(max(command, 0.0), 1.0)
    if energy > 0:
        # Echoes draw from a stream of their own, so that all policies meet the same flight.
        reseed(radar.echo_random, random.state, 1)
        _pulse(radar, radar.echo_random, energy)
        _judge_track(radar)
        radar.energy += energy
    if radar.pointing_ratio > 1:
        cost += radar.pointing_penalty
        radar.lost = 1
    radar.steps += 1
    is_over = radar.altitude_ft < radar.hand_off_altitude_ft or radar.steps == _MAX_STEPS
    if is_over:
        cost += _hand_off(radar)
    else:
        _fly(radar, random)
    _report(radar, cost, outputs)
    return Status.FINISHED.value if is_over else Status.RUNNING.value


MODEL = BuiltIn(
    parameters=Parameters,
    state=Radar,
    outputs={
        COST: "",
        "pointing_ratio": "",
        "hand_off_ratio": "",
        "range_ratio": "",
        "steps_left": "",
        "altitude": "ft",
        "face_cosine": "",
        "energy_spent": "",
        "lost_tracks": "",
        "failed_hand_offs": "",
    },
    command_units=("",),
    reset=reset,
    step=step,
    command_range=(0.0, math.inf),
    check=_check,
    scenario=(
        *("routes_mi", "route", "latitude_deg", "azimuth_deg", "tilt_deg", "pointing_penalty"),
        *("hand_off_penalty", "hand_off_softness", "hand_off_slope", "hand_off_aim"),
    ),
    tallies=("energy_spent", "lost_tracks", "failed_hand_offs"),
    penalised_above={"pointing_ratio": 1.0, "hand_off_ratio": 1.0},
    specimen=Radar(**dict.fromkeys(Parameters.__annotations__, 0), period_s=0.0),  # pyright: ignore
    states={
        **array_states("truth", "truth", STATES),
        **array_states("estimate", "kalman.state", STATES),
        **array_states("covariance", "kalman.covariance", STATES, STATES),
        "pointing_ratio": State("pointing_ratio"),
        "altitude": State("altitude_ft"),
        "energy_spent": State("energy"),
    },
)
