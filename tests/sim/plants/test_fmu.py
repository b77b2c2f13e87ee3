import subprocess
import sys
import zipfile

import fmpy
import numpy as np
import pytest

from rigloop.controller import InputError
from rigloop.controller.jit import Random
from rigloop.controller.policy.schedule import schedule_agent
from rigloop.sim import evaluate, load_task, parse_task, train
from rigloop.sim.engine.plant import UnnamedPlantError
from rigloop.sim.gym_env import TaskEnv
from rigloop.sim.plants.fmu.variables import Variables, bounds_of
from tests.helpers import edited
from tests.own_plants import copy_example


def build(folder, source="motor.py"):
    subprocess.run(
        [sys.executable, "-m", "pythonfmu", "build", "-f", source], cwd=folder, check=True
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = copy_example("fmu", tmp_path_factory.mktemp("fmu"))
    build(folder)
    return folder


@pytest.fixture(scope="module")
def task(folder):
    return load_task(folder / "motor.toml")


def repacked(folder, tmp_path, *replacements, without="nothing"):
    """The task, with a copy of the FMU whose description is edited."""
    with (
        zipfile.ZipFile(folder / "Motor.fmu") as old,
        zipfile.ZipFile(tmp_path / "Motor.fmu", "w") as new,
    ):
        for name in old.namelist():
            contents = old.read(name)
            if name == "modelDescription.xml":
                contents = edited(contents.decode(), *replacements)
            if without not in name:
                new.writestr(name, contents)
    return parse_task((folder / "motor.toml").read_text(), folder=tmp_path)


def test_it_takes_the_fmus_own_steps_with_the_given_parameters_and_start(task):
    simulator = task.simulator(
        0, plant={"lag": 0.1, "gain": 3, "start_angle": 0.5, "start_speed": -1}
    )
    angle, speed, wanted = 0.5, -1.0, []
    for substep in range(400):
        wanted += [angle] * (substep % 4 == 0)
        voltage = (1, -0.5)[substep // 4 % 2]
        angle, speed = angle + 0.005 * speed, speed + 0.005 * (3 * voltage - speed) / 0.1
    for episode in range(2):  # the second must know nothing of the first
        found = simulator.trace(schedule_agent([1, -0.5]), episode).signals[:, 0]
        assert found == pytest.approx(wanted, abs=1e-6)


def test_each_of_several_inputs_is_a_command(task, tmp_path):
    source = edited(
        (task.folder / "motor.py").read_text(),
        *("self.gain * self.u", "self.gain * self.u - self.load"),
        "        self.register_variable(",
        "        self.load = 0.0\n"
        '        self.register_variable(Real("load", causality=Fmi2Causality.input))\n'
        "        self.register_variable(",
    )
    (tmp_path / "loaded.py").write_text(source)
    build(tmp_path, "loaded.py")
    load = '[[commands]]\nname = "load"\nrange = [0, 9]\nsafe = 0\n[[commands]]'
    loaded = parse_task(edited(task.text, "[command]", load), folder=tmp_path)
    found = loaded.simulator(0, plant={"gain": 3}).trace(schedule_agent([[1.5, 1], [6, 1]]))
    wanted = task.simulator(0, plant={"gain": 3}).trace(schedule_agent([0.5, -1]))
    assert found.signals == pytest.approx(wanted.signals, abs=1e-6)


def test_its_state_can_be_read_and_set(task):
    plant, angle = task.simulator(0, plant={"lag": 0.1}).plant, np.empty(1)
    plant.reset(plant.memory, Random(), angle)
    plant.step(plant.memory, Random(), np.ones(1), angle)
    numbers, slots = plant.memory.view(float), task.model.state_slots
    numbers[slots] = 0.5, -2
    plant.step(plant.memory, Random(), np.zeros(1), angle)
    decays = 0.95 ** np.arange(5)  # of the speed, over the Euler steps of one period
    assert numbers[slots] == pytest.approx([0.5 - 0.01 * decays[:4].sum(), -2 * decays[4]])
    assert angle == numbers[slots[0]]


def test_it_is_learned_and_compared_with_an_lqr(task):
    policy = train(task, "model").policy
    evaluation = evaluate(policy, task, 100)
    assert evaluation.goals[0].met
    assert evaluation.baseline_cost == pytest.approx(evaluation.mean_cost, rel=0.2)
    with pytest.raises(UnnamedPlantError, match=r"runs the code in Motor\.fmu"):
        evaluate(policy)


def test_two_that_run_at_once_do_not_share_an_instance(task):
    pushed, idle = TaskEnv(task), TaskEnv(task)
    start = pushed.reset(seed=1)[0]
    idle.reset(seed=1)
    for _ in range(5):
        moved, still = pushed.step([6.0])[0], idle.step([0.0])[0]
    assert still == start < moved


def test_a_step_that_the_fmu_refuses_fails_the_episode(task, tmp_path):
    source = (task.folder / "motor.py").read_text()
    (tmp_path / "refusing.py").write_text(edited(source, "return True", "return self.w < 5"))
    build(tmp_path, "refusing.py")
    simulator = parse_task(task.text, folder=tmp_path).simulator(0)
    assert [simulator.run(schedule_agent([volts]), 1).failures for volts in (6.0, 0.0)] == [1, 0]
    with pytest.raises(InputError, match="fmi2DoStep failed"):
        parse_task(edited(task.text, "[plant]", "[plant]\nstart_speed = 9"), folder=tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('voltage = "u", ', "", r"unknown input 'voltage'.*\n.*variables.voltage = "),
        ('"phi"', '"phy"', "did you mean 'phi'"),
        ('voltage = "u"', 'voltage = "w"', "'w' is no input; it has: u"),
        ("lag =", "lagg =", "did you mean 'lag'"),
        ("speed = ", "sped = ", "plant.variables: unknown name 'sped'"),
        ("Motor.fmu", "motor.py", "motor.py is no FMU, or is damaged"),
        ("Motor.fmu", "Rotor.fmu", "there is no file"),
    ],
)
def test_a_fault_in_the_task_is_named(task, old, new, message):
    with pytest.raises(InputError, match=message):
        parse_task(edited(task.text, old, new), folder=task.folder)


@pytest.mark.parametrize(
    ("replacements", "without", "message"),
    [
        (("<CoSimulation", "<ModelExchange"), "nothing", "must be exported for co-simulation"),
        ((), "linux64", "has no binary for linux64, only: win64"),
        (('<Real start="0"', '<Real unit="mV" start="0"'), "nothing", "takes 'mV', not 'V'"),
        (('<Real start="0"', '<Real min="0" start="0"'), "nothing", "takes only 0 to inf"),
        (('<Real start="0.2"', '<Real min="0.2" start="0.2"'), "nothing", "lag: should be greater"),
    ],
)
def test_what_the_fmu_declares_is_kept_to(folder, tmp_path, replacements, without, message):
    with pytest.raises(InputError, match=message):
        repacked(folder, tmp_path, *replacements, without=without)


def test_a_suggested_step_of_zero_is_no_suggestion(folder, tmp_path):
    task = repacked(folder, tmp_path, 'stepSize="0.005"', 'stepSize="0.0"')
    simulator = task.simulator(0, plant={"start_angle": 0, "start_speed": 1})
    assert simulator.trace(schedule_agent([0.0])).signals[1, 0] == pytest.approx(
        0.02
    )  # one Euler step


def test_an_fmi_3_integer_is_found_by_its_alias_and_bounded_by_its_type(tmp_path):
    (tmp_path / "modelDescription.xml").write_text(
        """<fmiModelDescription fmiVersion="3.0" modelName="M" instantiationToken="0">
        <ModelVariables>
          <UInt8 name="u" valueReference="1" causality="input"><Alias name="duty"/></UInt8>
          <Int8 name="trim" valueReference="2" causality="input" max="5"/>
        </ModelVariables><ModelStructure/></fmiModelDescription>"""
    )
    variables = Variables(fmpy.read_model_description(tmp_path, validate=False), {})
    assert variables.input("duty").valueReference == 1
    assert [bounds_of(variables.input(name)) for name in ("u", "trim")] == [(0, 255), (-128, 5)]
