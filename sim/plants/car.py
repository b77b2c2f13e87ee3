"""A turbo-diesel car with an automatic gearbox, a locked converter and no brakes, on a grade.

`docs/plants.md` gives the equations.
"""

import math
from itertools import pairwise
from typing import Annotated

from pydantic import Field

from ...controller.jit import Bytes, Floats, Random, Struct, kernel
from ...controller.policy import Status
from ...controller.support import Fraction, InputError, NonNegative, Number, Positive
from ..engine import BuiltIn, NonNegativeList, PositiveList, RisingList, State

_MAX_STEP_S = 0.02
_GRAVITY_M_S2 = 9.81
_AIR_KG_M3 = 1.2
_WHEELS_KG = 40.0  # rotating parts, as mass
_ENGINE_KG_M2 = 0.2

_IDLE_RPM = 900.0
_ENGINE_BRAKING_N_M = 20.0
_UNBOOSTED_N_M = 120.0
_TORQUE_LAG_S = 0.1
_BOOST_RISE_LAG_S = 0.8
_BOOST_FALL_LAG_S = 0.2

_PEDAL_FILTER_S = 0.5
_SHIFT_GAP_S = 1.0
_SHIFT_CUT_S = 0.3  # at half torque
_ROUNDING_S = 1e-9  # sums of steps only nearly reach these times

Grade = Annotated[Number, Field(ge=-45, le=45)]


class Parameters(Struct):
    mass_kg: Positive
    drag_area_m2: NonNegative
    rolling_resistance: NonNegative
    wheel_radius_m: Positive
    gear_ratios: PositiveList
    final_drive: Positive
    efficiency: Annotated[Positive, Field(le=1)]
    torque_curve_rpm: RisingList
    torque_curve_n_m: NonNegativeList
    set_speed_m_s: NonNegative
    start_error_m_s: Number
    grade_deg: Grade
    grade_step_deg: Grade  # added to the grade at step_time_s
    step_time_s: NonNegative
    # The step is cut to what this pedal can hold at the set speed, then to this fraction of that.
    holding_pedal: Fraction = 1.0
    grade_step_share: Fraction = 1.0


class Car(Parameters):
    period_s: float
    substeps: int = 1
    step_s: float = 0.0
    # The fraction of its remaining way that each first-order lag covers in a step.
    torque_fraction: float = 0.0
    boost_rise_fraction: float = 0.0
    boost_fall_fraction: float = 0.0
    pedal_fraction: float = 0.0
    road_before_n: float = 0.0
    road_after_n: float = 0.0

    time_s: float = 0.0
    speed_m_s: float = 0.0
    gear: int = 0  # from 0
    gear_number: float = 1.0  # from 1, as the signal and the state vector have it
    since_shift_s: float = 0.0  # it stops when a shift is allowed again, so that a car can rest
    filtered_pedal: float = 0.0
    unboosted_n_m: float = 0.0
    boost_n_m: float = 0.0


@kernel
def _radians_per_metre(car: Car, gear: int) -> float:
    return car.gear_ratios[gear] * car.final_drive / car.wheel_radius_m


@kernel
def _rpm(car: Car, gear: int) -> float:
    return max(car.speed_m_s * _radians_per_metre(car, gear) * (60 / math.tau), _IDLE_RPM)


@kernel
def _full_torque_n_m(car: Car, rpm: float) -> float:
    speeds, torques = car.torque_curve_rpm, car.torque_curve_n_m
    if rpm <= speeds[0]:
        return torques[0]
    for high in range(1, len(speeds)):
        if rpm < speeds[high]:
            fraction = (rpm - speeds[high - 1]) / (speeds[high] - speeds[high - 1])
            return torques[high - 1] + fraction * (torques[high] - torques[high - 1])
    return torques[len(speeds) - 1]


@kernel
def _road_n(car: Car, grade_deg: float) -> float:
    grade = math.radians(grade_deg)
    return (
        car.mass_kg * _GRAVITY_M_S2 * (car.rolling_resistance * math.cos(grade) + math.sin(grade))
    )


@kernel
def _drag_n(car: Car) -> float:
    return 0.5 * _AIR_KG_M3 * car.drag_area_m2 * car.speed_m_s * car.speed_m_s


@kernel
def _wanted_gear(car: Car, gear: int, pedal: float) -> int:
    upshift_rpm = min(1900 + 4500 * pedal, 4200.0)
    rpm = _rpm(car, gear)
    if gear + 1 < len(car.gear_ratios) and rpm > upshift_rpm:
        return gear + 1
    if gear > 0 and rpm < 1100 + 2200 * pedal and _rpm(car, gear - 1) <= upshift_rpm:
        return gear - 1
    return gear


@kernel
def _demand_n_m(car: Car, pedal: float) -> float:
    return pedal * _full_torque_n_m(car, _rpm(car, car.gear)) - _ENGINE_BRAKING_N_M * (1 - pedal)


@kernel
def _trim_pedal(car: Car, gear: int, road_n: float) -> float:
    """The pedal that holds the present speed in `gear`, even if it lies beyond 0 to 1."""
    torque = (road_n + _drag_n(car)) / (_radians_per_metre(car, gear) * car.efficiency)
    full = _full_torque_n_m(car, _rpm(car, gear))
    return (torque + _ENGINE_BRAKING_N_M) / (full + _ENGINE_BRAKING_N_M)


@kernel
def _trim(car: Car) -> None:
    """Settle in the highest gear that the gearbox would keep, or else the first not to shift up."""
    for gear in range(len(car.gear_ratios) - 1, -1, -1):
        pedal = min(max(_trim_pedal(car, gear, car.road_before_n), 0.0), 1.0)
        car.gear, car.filtered_pedal = gear, pedal
        if _wanted_gear(car, gear, pedal) >= gear:
            break
    demand = _demand_n_m(car, car.filtered_pedal)
    car.unboosted_n_m = min(demand, _UNBOOSTED_N_M)
    car.boost_n_m = demand - car.unboosted_n_m


@kernel
def _steepest_held_deg(car: Car) -> float:
    """The grade that `holding_pedal` holds at this speed, in the gear that it kicks down to."""
    car.gear = len(car.gear_ratios) - 1
    while _wanted_gear(car, car.gear, car.holding_pedal) < car.gear:
        car.gear -= 1
    drive_n = _demand_n_m(car, car.holding_pedal) * _radians_per_metre(car, car.gear)
    slope = (drive_n * car.efficiency - _drag_n(car)) / (car.mass_kg * _GRAVITY_M_S2)
    # slope = sin(grade) + rolling * cos(grade)
    sine = min(max(slope / math.hypot(1.0, car.rolling_resistance), -1.0), 1.0)
    return math.degrees(math.asin(sine) - math.atan(car.rolling_resistance))


@kernel
def _advance(car: Car, pedal: float) -> None:
    car.filtered_pedal += car.pedal_fraction * (pedal - car.filtered_pedal)
    if car.since_shift_s >= _SHIFT_GAP_S - _ROUNDING_S:
        wanted = _wanted_gear(car, car.gear, car.filtered_pedal)
        if wanted != car.gear:
            car.gear, car.since_shift_s = wanted, 0.0

    demand = _demand_n_m(car, pedal)
    unboosted = min(demand, _UNBOOSTED_N_M)
    boost_gap = demand - unboosted - car.boost_n_m
    car.unboosted_n_m += car.torque_fraction * (unboosted - car.unboosted_n_m)
    car.boost_n_m += (
        car.boost_rise_fraction if boost_gap > 0 else car.boost_fall_fraction
    ) * boost_gap
    torque = car.unboosted_n_m + car.boost_n_m
    if car.since_shift_s < _SHIFT_CUT_S - _ROUNDING_S:
        torque /= 2

    gearing = _radians_per_metre(car, car.gear)
    road = car.road_before_n if car.time_s < car.step_time_s - _ROUNDING_S else car.road_after_n
    force = torque * gearing * car.efficiency - road - _drag_n(car)
    mass = car.mass_kg + _WHEELS_KG + _ENGINE_KG_M2 * gearing * gearing
    car.speed_m_s = max(car.speed_m_s + force * (car.step_s / mass), 0.0)
    car.time_s += car.step_s
    car.since_shift_s = min(car.since_shift_s + car.step_s, _SHIFT_GAP_S)


@kernel
def _report(car: Car, outputs: Floats) -> None:
    outputs[0] = car.speed_m_s
    outputs[1] = car.set_speed_m_s
    outputs[2] = car.gear_number = car.gear + 1


@kernel
def reset(memory: Bytes, random: Random, outputs: Floats) -> None:
    """Start in steady driving on the first grade."""
    car = Car.at(memory)
    car.substeps = math.ceil(car.period_s / _MAX_STEP_S - 1e-9)
    car.step_s = car.period_s / car.substeps
    car.torque_fraction = -math.expm1(-car.step_s / _TORQUE_LAG_S)
    car.boost_rise_fraction = -math.expm1(-car.step_s / _BOOST_RISE_LAG_S)
    car.boost_fall_fraction = -math.expm1(-car.step_s / _BOOST_FALL_LAG_S)
    car.pedal_fraction = -math.expm1(-car.step_s / _PEDAL_FILTER_S)
    car.road_before_n = _road_n(car, car.grade_deg)
    car.speed_m_s = car.set_speed_m_s
    step_deg = min(car.grade_step_deg, max(_steepest_held_deg(car) - car.grade_deg, 0.0))
    car.road_after_n = _road_n(car, car.grade_deg + car.grade_step_share * step_deg)
    car.time_s, car.since_shift_s = 0.0, _SHIFT_GAP_S
    car.speed_m_s = max(car.set_speed_m_s + car.start_error_m_s, 0.0)
    _trim(car)
    _report(car, outputs)


@kernel
def step(memory: Bytes, random: Random, commands: Floats, outputs: Floats) -> int:
    pedal = commands[0]
    car = Car.at(memory)
    # Whatever number the state vector was given, even NaN, this is the nearest real gear.
    car.gear = int(min(car.gear_number, len(car.gear_ratios)) - 0.5) if car.gear_number > 1 else 0
    for _ in range(car.substeps):
        _advance(car, min(max(pedal, 0.0), 1.0))  # a drive's gain may take it beyond
    _report(car, outputs)
    return Status.RUNNING.value


def _check(car: Parameters) -> None:
    if len(car.torque_curve_rpm) != len(car.torque_curve_n_m):
        raise InputError("torque_curve_rpm and torque_curve_n_m must be equally long")
    if any(lower <= higher for lower, higher in pairwise(car.gear_ratios)):
        raise InputError("gear_ratios must fall from first gear to top")


MODEL = BuiltIn(
    parameters=Parameters,
    state=Car,
    outputs={"speed": "m/s", "set_speed": "m/s", "gear": ""},
    command_units=("",),
    command_range=(0.0, 1.0),
    reset=reset,
    step=step,
    check=_check,
    states={
        "speed": State("speed_m_s"),
        "unboosted_torque": State("unboosted_n_m"),
        "boost_torque": State("boost_n_m"),
        "filtered_pedal": State("filtered_pedal"),
        "gear": State("gear_number"),
        "since_shift": State("since_shift_s"),
    },
    suits_ekf=False,  # it shifts gears
    scenario=(
        "set_speed_m_s",
        "start_error_m_s",
        "grade_step_deg",
        "step_time_s",
        "holding_pedal",
        "grade_step_share",
    ),
)
