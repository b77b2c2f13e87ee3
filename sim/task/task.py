"""A task: what is controlled, at what cost, and when it counts as learned."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ...controller import InputError, Interface, Policy, Signal
from ...controller.design import Drive
from ...controller.interface import (
    Cost,
    FreeAngle,
    Machine,
    Upright,
    assumed_dynamics,
    mirror_signs,
)
from ...controller.learners import (
    Brief,
    GridSettings,
    Learner,
    Start,
    find_learner,
    surveyed,
    with_tracking_inputs,
)
from ...controller.policy import Agent, Outcomes, Trace, frozen_agent, schedule_agent
from ...controller.support import Model, load_toml, unknown, within
from ..engine import (
    COST,
    BuiltIn,
    OwnPlantSimulation,
    Parameters,
    PlantModel,
    Simulator,
    Spread,
    check_joint,
    make_episode,
    measure_dynamics,
    parse_imperfections,
    pilot_episodes,
    random_loads,
)
from .baseline import Baseline, find_baseline
from .goal import Goal, GoalResult, default_goals
from .purpose import Purpose
from .rig_plan import Watched
from .schema import TaskFile
from .swing_up import angle_to_swing_up, unstable_angles

MAX_SEED = 2**48
_TRACED_EPISODES = 8


def check_seed(seed: int) -> None:
    if not 0 <= seed < MAX_SEED:
        raise InputError(f"the seed must be from 0 to {MAX_SEED - 1}, not {seed}")


class Task:
    """A validated task file. `load_task` makes one. Without a plant, it is for a rig only."""

    def __init__(
        self,
        name: str,
        text: str,
        file: TaskFile,
        model: PlantModel | None,
        folder: Path | None = None,
    ) -> None:
        self.name = name
        self.text = text
        self.file = file
        self._model = model
        self.folder = folder  # to which its plant's file is relative
        if self.has_plant:
            self._check_wiring()
        self.imperfections = parse_imperfections(file.fully_measured, file.imperfections)
        random_loads(file, file.disturbances)
        self._check_measuring()
        self._check_joint({}, "plant")
        file.rig.check(file)
        with within("cost.terms"):
            if not file.cost.data(file) and self.has_plant and COST not in self.outputs:
                raise InputError("give at least one term")
        with within("mirror"):
            signs = mirror_signs(file, file.mirror)
            flipped = {*file.mirror, *(name for name, sign in signs.items() if sign < 0)}
            for term in file.cost.terms:
                flips = term.of in flipped
                if (flips and term.target) or (term.minus and flips != (term.minus in flipped)):
                    raise InputError(f"the cost of {term.of} is not symmetric; remove the mirror")
        for goal in file.goals:
            self._check_changes(goal.plant, "goals.plant")
            with within("goals.max_means"):
                goal.check_tallies(self.tallies)
            with within("goals.settles"):
                self._check_settles(goal)
            if goal.max_cost_ratio is not None and file.baseline is None and not file.cost.terms:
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

    @property
    def has_plant(self) -> bool:
        return self._model is not None

    @property
    def model(self) -> PlantModel:
        """Raises InputError if it has none, and so does all that needs a simulation."""
        if self._model is None:
            raise InputError(
                f"{self.name} has no [plant], so it is for a rig only and cannot be simulated; "
                'add one, as in model = "linear", or learn on the rig, with --serial or --rig'
            )
        return self._model

    @cached_property
    def interface(self) -> Interface:
        return Interface(**{name: getattr(self.file, name) for name in Interface.model_fields})

    @cached_property
    def fully_measured(self) -> "Task":
        """The same machine, without a command that measures: every sample is fresh, and free."""
        if self.file.measuring is None:
            return self
        unused = {"inputs": (), "goals": (), "baseline": None, "learners": {}, "rig": {}}
        return self.changed(commands=self.file.drives, learner="search", mirror=(), **unused)

    @cached_property
    def rig_interface(self) -> Interface:
        """With the signals that only a rig's guard watches, after its own."""
        return self.file.rig.on_the_wire(self.interface)

    @cached_property
    def outputs(self) -> Mapping[str, str]:
        """The plant's, with their units."""
        return self.model.outputs_of(self.parameters().nominal)

    @cached_property
    def spreads(self) -> dict[str, Spread]:
        """Of its plant's parameters, and of its imperfections by names such as `angle.offset`."""
        return dict(self.parameters().spreads) | {
            f"{name}.{key}": spread
            for name, item in self.imperfections.items()
            for key, spread in item.spreads.items()
        }

    @cached_property
    def tallies(self) -> tuple[str, ...]:
        return self.model.tallies_of(self.parameters().nominal) if self.has_plant else ()

    @property
    def is_scheduler(self) -> bool:
        """Its plant is a filter, which computes the signals and the cost."""
        return isinstance(self._model, BuiltIn) and COST in self.outputs

    @cached_property
    def is_plain(self) -> bool:
        """Whether its plant is compiled, and so quick. An FMU or an environment is not."""
        return self.simulator(0).is_plain

    @cached_property
    def unstable_angles(self) -> list[FreeAngle]:
        """Wrapped signals without limits that may fall from their targets, and fail nothing."""
        return unstable_angles(self)

    @cached_property
    def swung_up(self) -> FreeAngle | None:
        """The angle that its plant must swing up, which no linear controller can."""
        return angle_to_swing_up(self)

    @property
    def default_learner(self) -> str:
        """The one that its file names, or else the one that suits its plant."""
        return "model" if self._searches_by_default and self.swung_up else self.file.learner

    @property
    def default_rig_learner(self) -> str:
        """`search` needs a simulation, so it is no default there."""
        return self.file.rig.learner or (
            "model" if self._searches_by_default else self.file.learner
        )

    @property
    def _searches_by_default(self) -> bool:
        return self.file.learner == "search" and "learner" not in load_toml(self.text)

    @property
    def baseline(self) -> Baseline | None:
        """The classical controller to compare with. It is designed when it is first asked for.

        Without a [baseline] it is the LQG, or None if there can be none: see `why_no_baseline`.
        """
        return self._designed[0]

    @property
    def why_no_baseline(self) -> str:
        """Empty if there is one."""
        return self._designed[1]

    def require_baseline(self) -> Baseline:
        """Raises InputError, with the reason, if there is none."""
        if self.baseline is None:
            self.parameters()  # refuses a task that is for a rig only
            remedy = "; `rigloop train` learns a swing-up from nothing" * bool(self.swung_up)
            raise InputError(f"{self.name} has no baseline: {self.why_no_baseline}{remedy}")
        return self.baseline

    @cached_property
    def _designed(self) -> tuple[Baseline | None, str]:
        usual = "periodic_lqg" if self.file.measuring else "lqr"
        design, settings = find_baseline(self.file.baseline or {"kind": usual})
        if self.file.baseline is not None:
            with within(f"{self.name}: baseline"):
                return design(self, settings), ""
        if self.is_scheduler:
            return None, "a scheduler has only the one that its [baseline] names"
        if self.swung_up:
            name = self.swung_up.signal.name
            return None, f"{name} must be swung up, which no linear controller can do"
        try:
            return design(self, settings), ""
        except InputError as error:
            return None, str(error)

    @cached_property
    def pilot(self) -> list[Trace]:
        """Episodes that show a learner where its tables should lie."""
        episodes = self.file.training.pilot_episodes
        if not episodes:
            return []
        with within("training.pilot_episodes needs a [baseline]"):
            baseline = self.require_baseline()
        agent = (baseline.rivals or [baseline])[0].agent
        simulator = self.simulator(0, Purpose.DESIGN)
        return pilot_episodes(simulator, agent, self.interface.commands, episodes)

    @cached_property
    def machine(self) -> Machine:
        """What step tests of its plant show. If they move no signal, the plant says nothing."""
        if self.is_scheduler:
            return Machine(is_a_filter=True)
        file, dynamics = self.file, {}
        if self.has_plant:
            sensors = [self.imperfections[signal.name].nominal for signal in file.signals]
            seen = self.fully_measured
            simulator = seen.simulator(0, Purpose.DESIGN)
            dynamics = measure_dynamics(seen.interface, simulator, sensors, file.max_wait)
        dynamics = dynamics or assumed_dynamics(self.interface, file.duration_s)
        for signal, target in self.unstable_angles:
            if known := dynamics.get(signal.name):
                upright = Upright(target=target, within_s=file.duration_s)
                dynamics[signal.name] = known.model_copy(update={"upright": upright})
        return Machine(dynamics=dynamics, end_stops=self.model.end_stops if self.has_plant else ())

    def changed(self, **keys: Any) -> "Task":
        """With these keys of its file replaced, and its text as it is. Raises InputError."""
        return Task(self.name, self.text, self.file.with_keys(keys), self._model, self.folder)

    def goals_for(self, learner: str) -> list[Goal]:
        """Each `settles` has its target and unit filled in."""
        file = self.file
        goals = file.goals or default_goals(self.unstable_angles, file.duration_s)
        return [
            goal.completed(file, file.cost)
            for goal in goals
            if learner in (goal.learners or [learner])
        ]

    def cost_for(self, goal: Goal) -> Cost:
        """The cost with which this goal's episodes must be run."""
        file = self.file
        if goal.settles is None:
            return file.cost
        return goal.settles.completed(file, file.cost).cost(file.period_s)

    def simulator_for(
        self, goal: Goal, seed: int, purpose: Purpose = Purpose.EVALUATION
    ) -> Simulator:
        """With the goal's plant and cost."""
        return self.simulator(seed, purpose, goal.plant, cost=self.cost_for(goal))

    def judge(
        self, goal: Goal, simulator: Simulator, outcomes: Outcomes, first: int = 0
    ) -> GoalResult:
        """`outcomes` are of the episodes from `first`. The goal's rivals run them too."""
        baseline = idle = None
        if goal.max_cost_ratio is not None:
            baseline = simulator.run(self.require_baseline().agent, len(outcomes), first)
        if goal.max_idle_ratio is not None:
            idle = simulator.run(self.idle_agent, len(outcomes), first)
        return GoalResult(goal, outcomes, baseline, idle)

    @property
    def idle_agent(self) -> Agent:
        """It holds the safe commands, and pays for no reading."""
        return schedule_agent([[0 if item.measures else item.safe for item in self.file.commands]])

    def breach_in(self, simulator: Simulator, agent: Agent) -> str:
        """Which signal fails this agent's first episode, in words."""
        simulator.run(agent._replace(is_frozen=False), 1)  # in one lane, which leaves its sample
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

    def check_learnable(self) -> None:
        """Raises InputError if its plant's parameters alone show that training is in vain."""
        with within(f"{self.name}: plant"):
            self.model.check_learnable(self.parameters().nominal, self.file.drives)

    def new_learner(self, learner: str, seed: int, base: Policy | None = None) -> Learner:
        """`base` is a policy for it to improve. Raises InputError."""
        check_seed(seed)
        file, settings = self.file, self.settings(learner)
        if not (file.cost.terms or self.has_plant):
            raise InputError(f"{self.name}: learning needs a [cost], with at least one term")
        pilot, kind = self.pilot, find_learner(learner)
        brief = Brief(
            self.interface,
            file.cost,
            file.episode_steps,
            OwnPlantSimulation(self.interface),
            file.mirror,
            seed,
            allows_start_up=file.training.start_up_gains,
        )
        with within(f"{self.name}: learners.{learner}"):
            if file.measuring:
                if not kind.buys_readings:
                    raise InputError(
                        f"it cannot learn when to send {file.measuring.name}; use trigger"
                    )
                periodic = self.require_baseline().periodic
                return kind(replace(brief, periodic=periodic, is_quick=self.is_plain), settings)
            if base and (improvement := kind.improvement(self.interface, settings)):
                start = Start(base, self._traces_of(base, self.practice_plant(learner)))
                return improvement.learner(
                    replace(brief, start=start, is_quick=self.is_plain), settings
                )
            if kind.needs_inputs:
                interface = with_tracking_inputs(self.interface, file.cost, file.duration_s)
                brief = replace(brief, interface=interface)
            if pilot and isinstance(settings, GridSettings):
                settings = surveyed(settings, brief.interface, pilot)
                brief = replace(brief, examples=self._examples)
            return kind(brief, settings)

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
        drive: Drive | None = None,
        cost: Cost | None = None,
        tallies: tuple[str, ...] | None = None,
    ) -> Simulator:
        """A simulation of its own. `plant` and `imperfections` replace single keys.

        A `cost` or `tallies` replace the task's. With a `drive`, even AS_BUILT, its outcomes also
        say how the loop settled.
        """
        check_seed(seed)
        file, model, parameters = self.file, self.model, self.parameters(plant)
        cost, outputs = cost or file.cost, [*model.outputs_of(parameters.nominal)]
        if cost != file.cost and COST in outputs:  # the plant's price is part of the task's only
            outputs[outputs.index(COST)] = ""
        tallies = tallies or self.tallies
        merged = {name: dict(given) for name, given in file.imperfections.items()}
        for name, changes in (imperfections or {}).items():
            merged.setdefault(name, {}).update(changes)
        episode = make_episode(
            file,
            outputs,
            duration_s or file.duration_s,
            cost,
            parameters.draws(model.slot_of),
            merged,
            purpose * MAX_SEED + seed,
            tallies,
            drive,
            file.disturbances,
            is_simulated=True,
        )
        if cost != file.cost:  # and so is that of a reading
            episode.reading_price = 0.0
        machine = model.new_plant(parameters.nominal, file.period_s, file.episode_steps)
        return Simulator(machine, episode, cost.episode, tallies, model.explain)

    @property
    def plant_files(self) -> list[Path]:
        """All of the user's that its plant is made from: code or an FMU, and data."""
        return self.model.files(self.folder) if self.has_plant else []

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

    @cached_property
    def _examples(self) -> list[list[Trace]]:
        """Of a baseline's rivals, but the simplest: that one flies the pilot episodes."""
        simulator, rivals = self.simulator(0, Purpose.DESIGN), self.require_baseline().rivals
        numbers = range(_TRACED_EPISODES)
        return [[simulator.trace(it.agent.copy(), n) for n in numbers] for it in rivals[1:]]

    def _traces_of(self, policy: Policy, plant: Mapping[str, Any]) -> list[Trace]:
        simulator, agent = self.simulator(0, Purpose.DESIGN, plant), frozen_agent(policy)
        return [simulator.trace(agent, episode) for episode in range(_TRACED_EPISODES)]

    def _check_measuring(self) -> None:
        if (measuring := self.file.measuring) is None:
            return
        if any(measuring.name in (term.of, term.minus) for term in self.file.cost.terms):
            raise InputError(f"cost.terms: {measuring.name} has its price, and takes no term")
        if self.has_plant and COST in self.outputs:
            raise InputError(f"{measuring.name} cannot measure a plant that prices its own steps")
        if (self.file.baseline or {}).get("kind", "periodic_lqg") != "periodic_lqg":
            raise InputError(f'baseline.kind: with {measuring.name}, it must be "periodic_lqg"')

    def _check_settles(self, goal: Goal) -> None:
        if goal.settles is None:
            return
        if self.has_plant and COST in self.outputs:
            raise InputError("it cannot be judged on a plant that prices its own steps")
        if goal.settles.for_s > self.file.duration_s:
            raise InputError("for_s must be no longer than duration_s")
        self.cost_for(goal).data(self.file)

    def _check_changes(self, changes: Mapping[str, Any], key: str) -> None:
        if changes and not self.has_plant:
            raise InputError(f"{key}: there is no [plant] to change")
        if changes and self.model.outputs_of(self.parameters(changes, key).nominal) != self.outputs:
            raise InputError(f"{key}: it must leave the plant's outputs as they are")
        if changes:
            self._check_joint(changes, key)

    def _check_joint(self, changes: Mapping[str, Any], key: str) -> None:
        tables = {f"imperfections.{name}": item for name, item in self.imperfections.items()}
        tables |= {key: self.parameters(changes, key)} if self.has_plant else {}
        check_joint(
            (f"{table}.{name}", spread)
            for table, item in tables.items()
            for name, spread in item.spreads.items()
        )

    def _check_wiring(self) -> None:
        self.check_outputs("signals", self.file.signals)
        references = self.file.observed[len(self.file.signals) :]
        self.check_outputs("references", [item for item in references if item.name in self.outputs])
        commands, units = self.file.drives, self.model.command_units
        if len(commands) != len(units):
            raise InputError(f"commands: the plant takes {len(units)}, not {len(commands)}")
        for index, (command, unit) in enumerate(zip(commands, units, strict=True)):
            key = self.file.key_of(command)
            if command.unit != unit:
                raise InputError(f"{key}.unit: the plant takes {unit!r}, not {command.unit!r}")
            with within(key):
                self.model.check_command(self.parameters().nominal, index, command)
