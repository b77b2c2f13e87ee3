"""Files as each released format version wrote them. They are never edited, and must always open.

Beside each policy, NAME.npy has rows of signals and the commands that it gave, from its reset.
"""

from pathlib import Path

import numpy as np
import pytest

from rigloop.controller import Policy
from rigloop.hil import load_rig, read_log
from rigloop.hil.logs import replay
from rigloop.sim import evaluate, load_task, train
from rigloop.sim.training.checkpoint import Checkpoint
from tests.hil.imitations import Tape

STORED = Path(__file__).with_name("stored")


def each(pattern):
    return pytest.mark.parametrize(
        "path", sorted(STORED.glob(f"*/{pattern}")), ids=lambda p: str(p.relative_to(STORED))
    )


@each("**/*.npy")
def test_a_stored_policy_decides_as_it_did(path):
    policy = Policy.load(path.with_suffix(".policy"))
    signals, commands = np.hsplit(np.load(path), [len(policy.interface.observed)])
    assert [np.ravel(policy.step(row)).tolist() for row in signals] == commands.tolist()


@each("*.policy")
def test_a_stored_policy_keeps_its_record(path):
    policy = Policy.load(path)
    assert (policy.origin.shortfall is not None) == path.stem.endswith("unfinished")
    if policy.origin.task_text:
        assert policy.history.curve.size or policy.origin.learner == "design"
        assert evaluate(policy, episodes=10).failures == 0


@each("*.toml")
def test_a_stored_task_runs(path):
    task = load_task(path)
    assert task.simulator(0).run(task.baseline.agent, 3).failures == 0


@each("*.checkpoint")
def test_a_stored_checkpoint_resumes_and_learns(path):
    task = load_task(path.with_name("pendulum.toml"))
    updates = []
    assert train(task, resume=path, on_progress=updates.append).learned
    assert updates[0].episodes > 3


def test_a_checkpoint_of_a_built_in_task_resumes_after_its_settings_have_changed():
    earlier = load_task(STORED / "2" / "cruise.toml")
    part = train(earlier, output="cruise.policy", max_episodes=1)
    resumed = train(load_task("cruise"), resume=part.checkpoint, max_episodes=1)
    assert resumed.episodes > part.episodes
    assert resumed.origin.task_text == earlier.text != load_task("cruise").text


@each("rigs/*.toml")
def test_a_stored_rig_file_speaks_as_it_did(path):
    """Beside each, NAME.txt has the packets of one sample, in any order, and then of a command."""
    task_name, signals = (
        ("cruise", [20, 21, 4]) if path.stem == "cruise" else ("cartpole", [0.1, -0.05])
    )
    link = load_rig(path).link(load_task(path.parents[1] / f"{task_name}.toml").interface)
    link.port = Tape()
    link.send_commands([0.5])
    spoken = packets_text(link.sample_packets(signals) + link.port.written).splitlines()
    stored = path.with_suffix(".txt").read_text().splitlines()
    assert (sorted(spoken[:-1]), spoken[-1]) == (sorted(stored[:-1]), stored[-1])


def packets_text(packets):
    return "".join(
        f"{item.hex()}\n"
        if isinstance(item, bytes)
        else f"{item.arbitration_id:x} {item.data.hex()}\n"
        for item in packets
    )


@each("logs/*.csv")
def test_a_stored_log_replays(path):
    log = read_log(path)
    policies = map(Policy.load, path.parents[1].rglob("*.policy"))
    policy = next(item for item in policies if item.fingerprint == log.summary["policy"])
    result = replay(policy, log)
    assert (result.steps, result.mismatches) == (log.summary["steps"], 0)


@each("own_plant/spring.checkpoint")
def test_a_stored_checkpoint_of_a_python_plant_resumes_and_learns(path):
    assert train(load_task(path.with_suffix(".toml")), resume=path).learned


@each("own_plant/tanks.checkpoint")
def test_a_stored_checkpoint_of_corrections_keeps_the_policy_that_they_correct(path):
    saved, task = Checkpoint.load(path), load_task(path.with_suffix(".toml"))
    assert saved.base.fingerprint == Policy.load(path.with_name("tanks-design.policy")).fingerprint
    resumed = train(task, resume=path, max_episodes=1)
    assert resumed.episodes > saved.progress.experience.episodes


@each("scheduler/filter.checkpoint")
def test_a_stored_checkpoint_of_a_scheduler_resumes(path):
    resumed = train(load_task(path.with_suffix(".toml")), resume=path, max_episodes=1)
    saved = Checkpoint.load(path)
    assert resumed.episodes > saved.progress.experience.episodes
    mean = saved.learner_for(load_task(path.with_suffix(".toml"))).snapshot()["mean"]
    assert mean[mean != 0].tolist() == saved.snapshot["mean"][:-4].tolist()  # less 4 spare weights


@each("gym/pole.checkpoint")
def test_a_stored_checkpoint_of_an_environment_keeps_its_tables_and_learns(path):
    task = load_task(path.with_suffix(".toml"))
    assert Checkpoint.load(path).learner_for(task).freeze().fingerprint == "6bf745dc04cf6b3e"
    assert train(task, resume=path).learned


@each("own_plant/*-on-a-rig.checkpoint")
def test_a_stored_checkpoint_of_a_rig_resumes(path):
    task = load_task(path.with_name("spring.toml"))
    saved = Checkpoint.resumed(path, task, None, None, is_for_a_rig=True)
    assert saved.progress.experience.episodes == 2
    assert saved.learner_for(task).snapshot().keys() >= saved.snapshot.keys()


@each("model/*.checkpoint")
def test_a_stored_checkpoint_of_the_model_learner_keeps_its_recordings(path):
    task = load_task(path.parents[1] / "cartpole.toml")
    saved = Checkpoint.resumed(path, task, None, None, is_for_a_rig=path.stem == "rig")
    restored = saved.learner_for(task).snapshot()
    assert restored["rows_used"] > 0
    assert np.array_equal(restored["rows"], saved.snapshot["rows"])
