"""A task: what is controlled, at what cost, and when it counts as learned."""

from collections.abc import Iterable, Mapping
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ...controller import InputError, Interface, Signal
from ...controller.interface import Cost, Machine, assumed_dynamics, mirror_signs
from ...controller.learners import Brief, GridSettings, Learner, find_learner, surveyed
from ...controller.policy import Outcomes, Trace
from ...controller.support import Count, Model, Name, Positive, Whole, unknown, within
from ..engine import (
    COST,
    BuiltIn,
    Parameters,
    PlantModel,
    Simulator,
    make_episode,
    measure_dynamics,
    parse_imperfections,
    pilot_episodes,
    steps_in,
)
from .baseline import Baseline, find_baseline
from .goal import Goal, GoalResult
from .rig_plan import RigPlan, Watched

FORMAT_VERSION = 1
MAX_STEPS = 10**7  # in one episode
MAX_SEED = 2**48


class Purpose(IntEnum):
    """Each purpose has episodes of its own, whatever the seeds, so evaluation is always fresh."""

    TRAINING = 0
    CHECKING = 1
    EVALUATION = 2
    RANKING = 3
    DESIGN = 4  # of the baseline, and pilot episodes


class TrainingPlan(Model):
    max_episodes: Count | None = None  # by default, the learner's own
    max_failures: Count | None = None
    ranking_episodes: Annotated[Count, Field(le=10**6)] = 12
    pilot_episodes: Annotated[Whole, Field(ge=0, le=100)] = 0


class TaskFile(Interface):
    version: Annotated[Whole, Field(ge=1)] = 1
    description: str = ""
    duration_s: Positive
    learner: str = "pod"
    mirror: tuple[Name, ...] = ()
    plant: dict[str, Any]
    imperfections: dict[str, dict[str, Any]] = {}
    cost: Cost = Cost()
    baseline: dict[str, Any] | None = None
    goals: Annotated[tuple[Goal, ...], Field(max_length=64)] = ()
    training: TrainingPlan = TrainingPlan()
    rig: RigPlan = RigPlan()
    learners: dict[str, dict[str, Any]] = {}

    @classmethod
    def completed(cls, given: dict[str, Any], model: PlantModel) -> Self:
        """With the defaults that its plant supplies. Raises InputError."""
        return cls.parse(_merged(model.task_defaults(model.parse(given["plant"]), given), given))

    @property
    def episode_steps(self) -> int:
        return steps_in(self.duration_s, self.period_s)

    @model_validator(mode="after")
    def _check_duration(self) -> Self:
        if not 1 <= round(self.duration_s / self.period_s) <= MAX_STEPS:
            raise InputError(f"duration_s must be from 1 to {MAX_STEPS:,} times period_s")
        if self.cost.warm_up_s >= self.duration_s:
            raise InputError("cost.warm_up_s must be shorter than duration_s")
        return self


def _merged(defaults: Any, given: Any) -> Any:
    """Tables are merged key by key. Anything else that is given replaces its default."""
    if not (isinstance(defaults, dict) and isinstance(given, dict)):
        return given
    return defaults | {key: _merged(defaults.get(key), value) for key, value in given.items()}


def check_seed(seed: int) -> None:
    if not 0 <= seed < MAX_SEED:
        raise InputError(f"the seed must be from 0 to {MAX_SEED - 1}, not {seed}")


class Task:
    """A validated task file. `load_task` makes one."""

    def __init__(
        self, name: str, text: str, file: TaskFile, model: PlantModel, folder: Path | None = None
    ) -> None:
        self.name = name
        self.text = text
        self.file = file
        self.model = model
        self.folder = folder  # to which its plant's file is relative
        self._check_wiring()
        self.flaws = parse_imperfections(file, file.imperfections)  # of the command and each signal
        file.rig.check(file)
        with within("cost.terms"):
            if not (file.cost.data(file) or COST in self.outputs):
                raise InputError("give at least one term")
        with within("mirror"):
            mirror_signs(file, file.mirror)
            for term in file.cost.terms:
                flips = term.of in file.mirror
                if (flips and term.target) or (term.minus and flips != (term.minus in file.mirror)):
                    raise InputError(f"the cost of {term.of} is not symmetric; remove the mirror")
        for goal in file.goals:
            self._check_changes(goal.plant, "goals.plant")
            with within("goals.max_means"):
                goal.check_tallies(self.tallies)
            if goal.max_cost_ratio is not None and file.baseline is None:
                raise InputError("goals: a max_cost_ratio needs a [baseline]")
            if not (goal.has_bounds or any(signal.limits for signal in file.signals)):
                raise InputError(
                    f"goals: nothing could miss {goal.name!r}; add a max_cost, or limits"
                )
            for learner in goal.learners or ():
                find_learner(learner)
        for learner in (file.learner, *file.learners):
            self.settings(learner)
            self._check_changes(self.practice_plant(learner), f"learners.{learner}.plant")
        if file.baseline is not None:
            find_baseline(file.baseline)

    @cached_property
    def interface(self) -> Interface:
        return Interface(**{name: getattr(self.file, name) for name in Interface.model_fields})

    @cached_property
    def rig_interface(self) -> Interface:
        """With the signals that only a rig's guard watches, after its own."""
        return self.file.rig.on_the_wire(self.interface)

    @cached_property
    def outputs(self) -> Mapping[str, str]:
        """The plant's, with their units."""
        return self.model.outputs_of(self.parameters().nominal)

    @cached_property
    def tallies(self) -> tuple[str, ...]:
        return self.model.tallies_of(self.parameters().nominal)

    @property
    def is_scheduler(self) -> bool:
        """Its plant is a filter, which computes the signals and the cost."""
        return isinstance(self.model, BuiltIn) and COST in self.outputs

    @cached_property
    def baseline(self) -> Baseline | None:
        """The classical controller to compare with, designed for the nominal plant."""
        if self.file.baseline is None:
            return None
        design, settings = find_baseline(self.file.baseline)
        with within(f"{self.name}: baseline"):
            return design(self, settings)

    @cached_property
    def pilot(self) -> list[Trace]:
        """Episodes that show a learner where its tables should lie."""
        episodes = self.file.training.pilot_episodes
        if not episodes:
            return []
        if self.baseline is None:
            raise InputError(f"{self.name}: training.pilot_episodes needs a [baseline]")
        simulator = self.simulator(0, Purpose.DESIGN)
        return pilot_episodes(simulator, self.baseline.agent, self.interface.command, episodes)

    @cached_property
    def machine(self) -> Machine:
        """What step tests of its plant show. If they move no signal, the plant says nothing."""
        if self.is_scheduler:
            return Machine(is_a_filter=True)
        steps = [self.flaws[signal.name].nominal["step"] for signal in self.file.signals]
        measured = measure_dynamics(self.interface, self.simulator(0, Purpose.DESIGN), steps)
        dynamics = measured or assumed_dynamics(self.interface, self.file.duration_s)
        return Machine(dynamics=dynamics, end_stops=self.model.end_stops)

    def changed(self, **keys: Any) -> "Task":
        """With these keys of its file replaced, and its text as it is. Raises InputError."""
        given = {key: getattr(self.file, key) for key in self.file.model_fields_set}
        return Task(self.name, self.text, TaskFile.parse(given | keys), self.model, self.folder)

    def goals_for(self, learner: str) -> list[Goal]:
        return [goal for goal in self.file.goals if learner in (goal.learners or [learner])]

    def judge(
        self, goal: Goal, simulator: Simulator, outcomes: Outcomes, first: int = 0
    ) -> GoalResult:
        """`outcomes` are of the episodes from `first`. The baseline may run them too."""
        if goal.max_cost_ratio is None or self.baseline is None:
            return GoalResult(goal, outcomes)
        return GoalResult(
            goal, outcomes, simulator.measure(self.baseline.agent, len(outcomes), first)
        )

    def breach_in(self, simulator: Simulator) -> str:
        """Which signal failed the episode that this simulator ran last, in words."""
        return self.interface.breach(simulator.sample.tolist())

    def settings(self, learner: str) -> Model:
        given = {k: v for k, v in self.file.learners.get(learner, {}).items() if k != "plant"}
        return find_learner(learner).Settings.parse(given, f"learners.{learner}")

    def practice_plant(self, learner: str) -> Mapping[str, Any]:
        """The parameters that differ while this learner practises."""
        changes = self.file.learners.get(learner, {}).get("plant", {})
        if not isinstance(changes, dict):
            raise InputError(f"learners.{learner}.plant: should be a table of parameters")
        return changes

    def new_learner(self, learner: str, seed: int) -> Learner:
        check_seed(seed)
        file, settings = self.file, self.settings(learner)
        pilot = self.pilot
        with within(f"{self.name}: learners.{learner}"):
            if pilot and isinstance(settings, GridSettings):
                settings = surveyed(settings, self.interface, pilot)
            brief = Brief(self.interface, file.cost, file.episode_steps, file.mirror, seed)
            return find_learner(learner)(brief, settings)

    def parameters(
        self, changes: Mapping[str, Any] | None = None, key: str = "plant"
    ) -> Parameters:
        return self.model.parse(self.file.plant, changes, key)

    def simulator(
        self,
        seed: int,
        purpose: Purpose = Purpose.EVALUATION,
        plant: Mapping[str, Any] | None = None,
        imperfections: Mapping[str, Mapping[str, Any]] | None = None,
        duration_s: float | None = None,
    ) -> Simulator:
        """A simulation of its own. `plant` and `imperfections` replace single keys."""
        check_seed(seed)
        file, model, parameters = self.file, self.model, self.parameters(plant)
        flaws = {name: dict(given) for name, given in file.imperfections.items()}
        for name, changes in (imperfections or {}).items():
            flaws.setdefault(name, {}).update(changes)
        episode = make_episode(
            file,
            list(model.outputs_of(parameters.nominal)),
            duration_s or file.duration_s,
            file.cost,
            parameters.draws(model.slot_of),
            flaws,
            purpose * MAX_SEED + seed,
            self.tallies,
        )
        machine = model.new_plant(parameters.nominal, file.period_s, file.episode_steps)
        return Simulator(machine, episode, file.cost.episode, self.tallies, model.explain)

    @property
    def plant_files(self) -> list[Path]:
        """All of the user's that its plant is made from: code or an FMU, and data."""
        return self.model.files(self.folder)

    def check_outputs(self, key: str, signals: Iterable[Signal | Watched]) -> None:
        """Their names and units must be the plant's: nothing is converted. Raises InputError."""
        outputs = self.outputs
        for signal in signals:
            if signal.name not in outputs:
                raise InputError(f"{key}: {unknown('plant output', signal.name, outputs)}")
            if signal.unit != outputs[signal.name]:
                raise InputError(
                    f"{key}.{signal.name}.unit: the plant gives it in "
                    f"{outputs[signal.name]!r}, not {signal.unit!r}"
                )

    def _check_changes(self, changes: Mapping[str, Any], key: str) -> None:
        if self.model.outputs_of(self.parameters(changes, key).nominal) != self.outputs:
            raise InputError(f"{key}: it must leave the plant's outputs as they are")

    def _check_wiring(self) -> None:
        self.check_outputs("signals", self.file.signals)
        commands, units = self.file.commands, self.model.command_units
        if len(commands) != len(units):
            raise InputError(f"commands: the plant takes {len(units)}, not {len(commands)}")
        for command, unit in zip(commands, units, strict=True):
            key = self.file.key_of(command)
            if command.unit != unit:
                raise InputError(f"{key}.unit: the plant takes {unit!r}, not {command.unit!r}")
            with within(key):
                self.model.check_command(self.parameters().nominal, command)
