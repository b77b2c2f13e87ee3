"""A task: what is controlled, at what cost, and when it counts as learned."""

from collections.abc import Mapping
from enum import IntEnum
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ..controller import InputError, Interface
from ..controller.errors import unknown
from ..controller.learner import Learner, find_learner
from ..controller.schema import Count, Model, Positive, Whole
from .cost import Cost
from .goal import Goal
from .loop import World
from .parameters import PlantSetup
from .plant import find_plant_model
from .rules import make_rules

FORMAT_VERSION = 1
MAX_STEPS = 10**7  # in one episode
MAX_SEED = 2**48


class Purpose(IntEnum):
    """Each purpose has episodes of its own, whatever the seeds, so evaluation is always fresh."""

    TRAINING = 0
    CHECKING = 1
    EVALUATION = 2


class Budget(Model):
    """When training gives up."""

    max_episodes: Count = 20_000
    max_failures: Count = 2_000


class TaskFile(Interface):
    version: Annotated[Whole, Field(ge=1)] = 1
    description: str = ""
    duration_s: Positive
    learner: str = "pod"
    plant: dict[str, Any]
    cost: Cost
    goals: Annotated[tuple[Goal, ...], Field(min_length=1, max_length=64)]
    training: Budget = Budget()
    learners: dict[str, dict[str, Any]] = {}

    @model_validator(mode="before")
    @classmethod
    def _check_version(cls, data: Any) -> Any:
        version = data.get("version") if isinstance(data, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"it has version {version}; this rigloop reads up to {FORMAT_VERSION}, so upgrade"
            )
        return data

    @model_validator(mode="after")
    def _check_duration(self) -> Self:
        if not 1 <= round(self.duration_s / self.period_s) <= MAX_STEPS:
            raise InputError(f"duration_s must be from 1 to {MAX_STEPS:,} times period_s")
        return self


def check_seed(seed: int) -> None:
    if not 0 <= seed < MAX_SEED:
        raise InputError(f"the seed must be from 0 to {MAX_SEED - 1}, not {seed}")


class Task:
    """A validated task file. `load_task` makes one."""

    def __init__(self, name: str, text: str, file: TaskFile) -> None:
        self.name = name
        self.text = text
        self.file = file
        self._check_wiring()
        for goal in file.goals:
            self._setup(goal.plant, "goals.plant")
        find_learner(file.learner)
        for learner in file.learners:
            self.settings(learner)

    @cached_property
    def interface(self) -> Interface:
        return Interface(**{name: getattr(self.file, name) for name in Interface.model_fields})

    def settings(self, learner: str) -> Model:
        given = self.file.learners.get(learner, {})
        return find_learner(learner).Settings.parse(given, f"learners.{learner}")

    def new_learner(self, learner: str, seed: int) -> Learner:
        check_seed(seed)
        settings = self.settings(learner)
        try:
            return find_learner(learner)(self.interface, settings, seed)
        except InputError as error:
            raise InputError(f"{self.name}: learners.{learner}: {error}") from None

    def world(
        self,
        seed: int,
        purpose: Purpose = Purpose.EVALUATION,
        plant: Mapping[str, Any] | None = None,
        settled_for_s: float = 0.0,
        duration_s: float | None = None,
    ) -> World:
        """A simulation of its own. `plant` replaces some parameters, as a task file gives them."""
        check_seed(seed)
        file, setup = self.file, self._setup(plant or {}, "plant")
        rules = make_rules(
            file,
            list(setup.model.outputs),
            duration_s or file.duration_s,
            settled_for_s,
            file.cost,
            setup.draws(),
            purpose * MAX_SEED + seed,
        )
        return World(setup.plant(file.period_s), rules, file.cost.episode)

    def goal_world(self, goal: Goal, seed: int, purpose: Purpose) -> World:
        return self.world(seed, purpose, goal.plant, goal.settled_for_s)

    def _setup(self, changes: Mapping[str, Any], within: str) -> PlantSetup:
        given = dict(self.file.plant)
        if "model" not in given:
            raise InputError('plant.model: this key is required, as in model = "cart_pole"')
        model = find_plant_model(str(given.pop("model")))
        return PlantSetup.parse(model, given | dict(changes), within)

    def _check_wiring(self) -> None:
        """The task's names and units must be the plant's: nothing is converted."""
        model, command = self._setup({}, "plant").model, self.file.command
        for signal in self.file.signals:
            if signal.name not in model.outputs:
                raise InputError(f"signals: {unknown('plant output', signal.name, model.outputs)}")
            if signal.unit != model.outputs[signal.name]:
                raise InputError(
                    f"signals.{signal.name}.unit: the plant gives it in "
                    f"{model.outputs[signal.name]!r}, not {signal.unit!r}"
                )
        if command.unit != model.command_unit:
            raise InputError(
                f"command.unit: the plant takes {model.command_unit!r}, not {command.unit!r}"
            )
        try:
            self.file.cost.data(self.file)
        except InputError as error:
            raise InputError(f"cost.terms: {error}") from None
