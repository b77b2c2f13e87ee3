"""A linear Kalman filter and its sensors, as a task file gives them."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from .....controller import InputError
from .....controller.support import Fraction, Model, Name, NonNegative, Positive, Whole
from ....engine import Matrix, Parameters, check_covariance, check_shape

MAX_SENSORS = 7  # a command chooses among all their subsets
MAX_COASTING_STEPS = 10**5
_OTHER_LETTERS = {
    "F": "the transition matrix is A",
    "Q": "the process noise is W",
    **dict.fromkeys("CHR", "each sensor has its C, R and cost under [[plant.sensors]]"),
}
_SMALLEST_VARIANCE = 1e-28
ShortName = Annotated[Name, Field(max_length=30)]  # leaves room for a suffix


class Sensor(Model):
    name: ShortName | None = None
    C: Matrix
    R: Matrix
    cost: NonNegative
    miss: Annotated[NonNegative, Field(lt=1)] = 0.0


class Description(Model):
    states: tuple[ShortName, ...] | None = None
    A: Matrix
    W: Matrix
    P0: Matrix
    L: Matrix | None = None
    sensors: Annotated[tuple[Sensor, ...], Field(min_length=1, max_length=MAX_SENSORS)]
    budget: Annotated[Positive, Field(ge=1e-20, le=1e20)] | None = None
    final_weight: Matrix | None = None
    final_delay_steps: Annotated[Whole, Field(ge=0, le=MAX_COASTING_STEPS)] = 0
    P0_scale: NonNegative = 1.0
    W_scale: NonNegative = 1.0
    knows_start: Fraction = 0.0
    outage_steps: Annotated[NonNegative, Field(le=MAX_COASTING_STEPS)] = 0.0

    @property
    def variance_names(self) -> list[str]:
        states = self.states or [f"x{number}" for number in range(1, len(self.A) + 1)]
        return [f"{state}_variance" for state in states]

    @property
    def sensor_names(self) -> list[str]:
        return [item.name or f"sensor{number}" for number, item in enumerate(self.sensors, 1)]

    @property
    def has_end(self) -> bool:
        """Whether the end of an episode matters, or is only where the simulation stops."""
        return self.budget is not None or self.final_weight is not None

    @property
    def work_per_step(self) -> int:
        """Roughly, in multiplications: the loop's and the policy's, then the prediction's."""
        return 150 + 2 * len(self.A) ** 3

    def price(self, command: float) -> float:
        """One sensor's command is its energy. With several, each bit of it switches one on."""
        if len(self.sensors) == 1:
            return command * self.sensors[0].cost
        return sum(item.cost for bit, item in enumerate(self.sensors) if int(command) >> bit & 1)

    @model_validator(mode="before")
    @classmethod
    def _name_the_textbook_letters(cls, data: Any) -> Any:
        for theirs, hint in _OTHER_LETTERS.items():
            if theirs in data:
                raise InputError(f"unknown key {theirs!r}; {hint}")
        return data

    @model_validator(mode="after")
    def _check(self) -> Self:
        size = len(self.A)
        check_shape("A", self.A, size, size, "it takes the state to the next")
        if self.L is None and self.final_weight is None:
            raise InputError("L is required: each step costs trace(L P)")
        squares = {"W": self.W, "P0": self.P0, "L": self.L, "final_weight": self.final_weight}
        for name, matrix in squares.items():
            if matrix is not None:
                check_shape(name, matrix, size, size, "the size of A")
                check_covariance(name, matrix)
        for name, sensor in zip(self.sensor_names, self.sensors, strict=True):
            rows = len(sensor.C)
            check_shape(f"C of {name}", sensor.C, rows, size, "a column for each of A's")
            check_shape(f"R of {name}", sensor.R, rows, rows, "a row for each of C's")
            check_covariance(f"R of {name}", sensor.R)
        if len(self.variance_names) != size:
            raise InputError(f"states has {len(self.variance_names)} names, but A has {size} rows")
        for what, names in (("states", self.variance_names), ("sensors", self.sensor_names)):
            if len(set(names)) < len(names):
                raise InputError(f"two {what} have the same name")
        for state, name in enumerate(self.variance_names):
            if 0 < max(self.W[state][state], self.P0[state][state]) < _SMALLEST_VARIANCE:
                raise InputError(f"W and P0 leave {name} too small for float32; use a smaller unit")
        if self.final_delay_steps and self.final_weight is None:
            raise InputError("final_delay_steps needs a final_weight")
        return self


def is_random(parameters: Parameters, imperfections: Mapping[str, Any] | None) -> bool:
    """Whether a filter's episodes differ. If not, one stands for all."""
    has_misses = any(sensor.miss for sensor in parameters.nominal["sensors"])
    return bool(has_misses or parameters.spreads or imperfections)
