import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from gymnasium.utils.env_checker import check_env

from rigloop import hil
from rigloop.controller import Cells, InputError, Origin, Policy, Table
from rigloop.controller.policy.schedule import schedule_agent
from rigloop.firmware_export import export_project
from rigloop.sim import copy_task, evaluate, load_task, parse_task, simulate, task_names, train
from rigloop.sim.engine.plant import UnnamedPlantError
from rigloop.sim.gym_env import TaskEnv
from tests.helpers import edited, edited_task
from tests.own_plants import mean_reward


class Echo(gymnasium.Env):
    """It shows its last action, and pays it."""

    def __init__(self, actions, seen=None, ends_after=np.inf, reward=float):
        self.action_space, self.observation_space = actions, seen or Box(-np.inf, np.inf, (1, 2))
        self.ends_after, self.reward = ends_after, reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.array([[0, self.np_random.uniform()]], np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps, number = self.steps + 1, np.ravel(action)[0]
        seen = np.array([[number, self.steps]], np.float32)
        return seen, self.reward(number), self.steps >= self.ends_after, False, {}


@pytest.fixture
def echo():
    def load(*arguments, steps=500, **keys):
        gymnasium.register("Echo-v0", lambda: Echo(*arguments, **keys), max_episode_steps=steps)
        return load_task("gym:Echo-v0")

    yield load
    del gymnasium.registry["Echo-v0"]


@pytest.mark.parametrize(("name", "target"), [("MountainCar-v0", -110), ("Pendulum-v1", -200)])
def test_it_swings_up_with_default_settings(name, target):
    train(load_task(f"gym:{name}"), output="swing.policy")
    policy = Policy.load("swing.policy")
    reward = mean_reward(policy, name, 50)
    assert reward >= target
    assert evaluate(policy, episodes=50).mean_cost == pytest.approx(-reward, rel=0.3)


def test_the_task_comes_from_the_spaces_the_spec_and_the_pilot(tmp_path):
    copy_task("gym:CartPole-v1", tmp_path / "pole.toml")
    task = load_task(tmp_path / "pole.toml")
    file, (position, velocity, *_) = task.file, task.file.signals
    assert (file.period_s, file.episode_steps, file.command.levels) == (0.02, 500, (0, 1))
    assert position.range == (-4.8, 4.8)
    assert -20 < velocity.range[0] < -2 and 2 < velocity.range[1] < 20
    assert file.goals[0].max_mean_cost == -475
    assert parse_task('plant = { model = "gym", id = "CartPole-v1" }').interface == task.interface
    fall = task.simulator(0).run(schedule_agent([1.0]), 5)
    assert (fall.cost == -fall.steps).all() and (fall.tallies["terminated"] == 1).all()


@pytest.mark.parametrize(
    ("actions", "commands"),
    [
        (Discrete(3, start=-1), [-1, 1]),
        (MultiDiscrete([4]), [3, 0]),
        (Box(0, 5, (1,), np.int32), [5, 2]),
        (Box(0.1, 0.7, (1,)), [0.7, 0.1]),
        (Box(-3, 3, (), np.float64), [-3, 0.25]),
        (Box(-np.inf, np.inf, (1,)), [-1, 1]),
    ],
    ids=str,
)
def test_a_command_is_the_action_and_its_cost_is_minus_the_reward(echo, actions, commands):
    task = echo(actions)
    trace = task.simulator(0).trace(schedule_agent(commands))
    assert trace.signals[1:3, 0] == pytest.approx(commands)
    assert -trace.costs[:2] == pytest.approx(commands)
    assert task.file.command.span[0] <= min(commands) < max(commands) <= task.file.command.span[1]


@pytest.mark.parametrize(("ends_after", "terminated"), [(500, 1), (501, 0)])
def test_termination_on_the_last_step_wins_over_the_time_limit(echo, ends_after, terminated):
    outcomes = echo(Discrete(2), ends_after=ends_after).simulator(0).run(schedule_agent([0.0]), 1)
    assert (outcomes.steps, outcomes.tallies["terminated"]) == (500, terminated)


@pytest.mark.parametrize(("dt", "period_s"), [(60, 60), (np.float32(0.05), 0.05)])
def test_the_period_is_the_environments_whatever_its_type(echo, monkeypatch, dt, period_s):
    monkeypatch.setattr(Echo, "dt", dt, raising=False)
    assert echo(Discrete(2)).file.period_s == period_s


def test_episodes_follow_the_seed_and_one_without_a_limit_gets_one(echo):
    task = echo(Discrete(2), steps=None)
    starts = [
        task.simulator(seed).trace(schedule_agent([0.0]), 3).signals[0, 1] for seed in (1, 1, 2)
    ]
    assert starts[0] == starts[1] != starts[2]
    assert task.file.episode_steps == 1000


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"actions": Box(-1, 1, (2,))}, "a policy has one command"),
        ({"actions": Discrete(1)}, "must have 2 to 4096"),
        ({"seen": Discrete(4)}, r"observation is Discrete\(4\), but must be a Box"),
        ({"seen": Box(0, 1, (9, 9))}, "1 to 64 numbers"),
        ({"seen": Box(0, 1, (3,))}, "reset failed: ValueError: cannot reshape"),
        ({"reward": lambda _: np.nan}, "a reward was nan"),
        ({"reward": lambda _: {}["x"]}, r"step failed: KeyError: 'x' \(test_gym.py, line \d+\)"),
    ],
)
def test_an_unsuitable_or_faulty_environment_is_named(echo, keys, message):
    with pytest.raises(InputError, match=message):
        echo(**{"actions": Discrete(2)} | keys)


@pytest.mark.parametrize(
    ("name", "message"),
    [("CartPol-v1", "Did you mean: `CartPole`"), ("no_such:A-v0", "No module named"), ("", "gym:")],
)
def test_an_unknown_environment_is_named(name, message):
    with pytest.raises(InputError, match=message):
        load_task(f"gym:{name}")


@pytest.mark.parametrize("keys", ['id = "this:A-v0"', 'id = "Pendulum-v1"\noptions.g = 5'])
def test_stored_text_imports_nothing(keys):
    with pytest.raises(UnnamedPlantError):
        parse_task(f'[plant]\nmodel = "gym"\n{keys}')
    assert "this" not in sys.modules


def test_options_reach_the_environment_and_looking_ahead_is_refused():
    text = edited(load_task("gym:Pendulum-v1").text, "[plant]", "[plant]\noptions.g = 0")
    task = parse_task(text + '[learners.q]\ngreedy = "two_step"', folder=".")
    assert np.ptp(task.simulator(0).trace(schedule_agent([0.0])).signals[:, 2]) == 0
    with pytest.raises(InputError, match="cannot be copied to look ahead"):
        train(task, "q")


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")  # commands keep their units
@pytest.mark.parametrize("name", task_names())
def test_a_built_in_task_passes_gymnasiums_checker(name):
    check_env(gymnasium.make(f"rigloop/{name}-v0").unwrapped)


def test_an_environment_plays_the_episodes_that_simulate_does(cruise):
    env = TaskEnv("cruise")
    for episode, seed in enumerate([7, None]):
        wanted, (observation, _) = simulate(cruise, seed=7, episode=episode), env.reset(seed=seed)
        cruise.reset()
        for signals, cost in zip(wanted.signals, wanted.costs, strict=True):
            assert (observation == signals).all()
            observation, reward, terminated, truncated, _ = env.step([cruise.step(observation)])
            assert reward == -cost
        assert (terminated, truncated) == (False, True)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0.0])


@pytest.mark.parametrize("is_charged", [True, False])
def test_a_failure_terminates_and_is_charged_for_the_time_left(is_charged):
    env, steps, terminated = TaskEnv("pendulum", charge_failure=is_charged), 0, False
    env.reset(seed=0)
    while not terminated:
        (_, reward, terminated, truncated, info), steps = env.step(1), steps + 1
    assert (info["command"], info["failed"], truncated) == (3, True, False)
    assert reward == pytest.approx(-info["cost"] * (1 + is_charged * (2500 - steps)))


def test_an_action_is_held_as_a_policys_command_is():
    env = TaskEnv(edited_task("cartpole", "safe = 0", "safe = 0\nslew_per_s = 100"))
    env.reset(seed=0)
    assert [env.step([9.0])[-1]["command"] for _ in range(2)] == [2, 3]
    with pytest.raises(InputError, match="one finite number"):
        env.step([np.nan])


def test_a_guessed_safe_value_reaches_no_motor(echo):
    Path("not-a-port").touch()
    guessed, nowhere = echo(Discrete(2)), hil.Serial("not-a-port")
    table = Table.zeros([Cells.over(guessed.interface, "observation_0", 2)])

    def uses(task):
        policy = Policy(task.interface, [table], origin=Origin(task_text=task.text))
        yield lambda: hil.run(policy, nowhere, arm=True)
        yield lambda: hil.check(task, nowhere, arm=True)
        yield lambda: hil.train(task, nowhere, arm=True)
        yield lambda: export_project(task, "firmware")

    for use in uses(guessed):
        with pytest.raises(InputError, match="only a guess"):
            use()
    stated = parse_task(edited(guessed.text, "# safe = 0", "safe = 1"))
    assert (guessed.interface.command.safe, stated.interface.command.safe) == (0, 1)
    run, *_, export = uses(stated)
    with pytest.raises(InputError, match="not-a-port"):
        run()
    assert export().written
