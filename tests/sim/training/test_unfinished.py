"""A training that falls short leaves its best policy, which no motor or C gets by accident."""

import io
import json
import zipfile
from pathlib import Path

import pytest

from rigloop import hil
from rigloop.controller import InputError, Policy
from rigloop.controller.support import unpack
from rigloop.firmware_export import export, export_project, verify
from rigloop.sim import evaluate, load_task, sweep, train
from tests.helpers import edited_task, rigloop, rigloop_json
from tests.logs import run_against

TOO_STRICT = "episodes = 1000", "episodes = 1000\nmax_cost = 0.001"
LOOPBACK = hil.Serial("loop://")


@pytest.fixture(scope="module")
def unfinished():
    return train(edited_task("pendulum", *TOO_STRICT), "sarsa", max_episodes=200).unfinished_policy


def test_it_says_why_and_replaces_no_policy(pendulum):
    pendulum.save("p.policy")
    task = edited_task("pendulum", *TOO_STRICT)
    first, second = (train(task, "sarsa", output="p.policy", max_episodes=200) for _ in range(2))
    assert first.policy is None
    assert Path("p.policy").read_bytes() == pendulum.to_bytes()
    assert first.unfinished_file == Path("p.unfinished.policy")
    assert second.unfinished_file == Path("p.2.unfinished.policy")
    saved = Policy.load(first.unfinished_file)
    assert saved.origin.shortfall == first.shortfall
    assert "missed the goal 'hold every release'" in first.shortfall
    assert evaluate(saved, episodes=100).failures == 0


def test_a_good_policy_that_missed_outlasts_a_poor_latest_one_and_a_resumption(pendulum):
    task = edited_task("pendulum", *TOO_STRICT)
    trained = train(task, "pod", output="p.policy", max_episodes=700)
    resumed = train(task, resume=trained.checkpoint, max_episodes=1)
    assert resumed.unfinished_policy.fingerprint == trained.unfinished_policy.fingerprint
    ours, first = (evaluate(it, task, 200) for it in (resumed.unfinished_policy, pendulum))
    assert ours.failures == 0
    assert ours.mean_cost <= first.mean_cost


def test_a_search_that_is_cut_short_leaves_what_it_has_found():
    """Just into a quarter of its generations, the sum of that quarter's means is nearly zero."""
    task, updates = load_task("pendulum"), []
    train(task, "search", on_progress=updates.append)
    cut = [update for update in updates if not update.checking]
    short = train(task, "search", max_episodes=cut[len(cut) * 3 // 4].episodes)
    assert evaluate(short.unfinished_policy, episodes=100).failures <= 5


@pytest.mark.parametrize(
    "use",
    [
        lambda policy: export(policy, "p.h"),
        lambda policy: export_project(policy, "library"),
        lambda policy: hil.run(policy, LOOPBACK, arm=True),
        lambda policy: hil.train(
            load_task("pendulum"), LOOPBACK, arm=True, auto_rearm=True, warm_start=policy
        ),
    ],
    ids=["header", "library", "run", "warm start on a rig"],
)
def test_every_way_to_a_motor_or_to_c_refuses_it(unfinished, use):
    with pytest.raises(InputError, match=r"unfinished: its budget.*--allow-unfinished"):
        use(unfinished)
    assert not [*Path().iterdir()]


def test_the_override_arms_it_and_exports_it_with_its_reason_as_text(unfinished):
    task = load_task("pendulum")
    assert run_against(unfinished, task, "log.csv", duration_s=1, allow_unfinished=True).ok
    origin = unfinished.origin.model_copy(update={"shortfall": "a goal */ named\n#error"})
    policy = unfinished.with_record(origin)
    export_project(policy, "library", allow_unfinished=True)
    assert "UNFINISHED" in Path("library/src/library.h").read_text()
    assert verify(policy, header="library/src/library.h", probes=1000).ok


def test_a_warm_start_that_then_meets_the_goals_loses_the_mark(unfinished):
    training = train(load_task("pendulum"), "pod", warm_start=unfinished)
    assert training.kept_warm_start
    assert training.policy.origin.shortfall is None


def test_a_warm_start_is_not_handed_back_while_it_misses_a_goal_of_its_own_learner(unfinished):
    goal = '[[goals]]\nlearners = ["sarsa"]\nepisodes = 1\nmax_cost = 0.001\n[[goals]]'
    training = train(edited_task("pendulum", "[[goals]]", goal), "pod", warm_start=unfinished)
    assert (training.learned, training.kept_warm_start) == (True, False)


def test_releases_that_know_no_mark_refuse_the_file(unfinished):
    with pytest.raises(InputError, match="upgrade it"):
        unpack(io.BytesIO(unfinished.to_bytes()), "policy", 3, 2**26)
    manifest = json.loads(zipfile.ZipFile(io.BytesIO(unfinished.to_bytes())).read("manifest.json"))
    assert "budget" in manifest["origin"]["shortfall"]


def test_a_sweep_keeps_it_apart_from_learned_policies():
    for _ in range(2):  # the second finds what the first stored
        options = {"seeds": 1, "max_episodes": 5, "workers": 1}
        (run,) = sweep(load_task("pendulum"), output="runs", **options).runs
        assert run.policy is None
        assert "budget" in Policy.load(run.unfinished_policy).origin.shortfall


def test_the_commands_show_the_mark_and_take_the_override():
    trained = rigloop_json("train", "pendulum", "--max-episodes", 30, status=1)
    assert (trained["policy"], trained["unfinished_policy"]) == (None, "pendulum.unfinished.policy")
    Path(trained["unfinished_policy"]).rename("renamed.policy")
    shown = rigloop("eval", "renamed.policy", "--episodes", 20, "--report", "r.html", "--json")
    assert json.loads(shown.stdout)["shortfall"] == trained["shortfall"]
    assert f"UNFINISHED: {trained['shortfall']}" in shown.stderr
    assert f"unfinished: {trained['shortfall']}" in Path("r.html").read_text()
    assert "unfinished" in rigloop_json("export", "renamed.policy", "-o", "p.h", status=2)["error"]
    assert rigloop_json("export", "renamed.policy", "-o", "p.h", "--allow-unfinished")["name"]
