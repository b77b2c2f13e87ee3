"""The trials of a policy, and the animation of its machine."""

import json
import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from rigloop.cli.report import write_animation, write_log_report, write_report
from rigloop.cli.report.clips import episode_clips, trial_clips
from rigloop.cli.report.mechanism import find_mechanism
from rigloop.cli.report.motion import animation_of, cost_of
from rigloop.cli.report.timelines import line
from rigloop.controller import History, InputError, pid
from rigloop.controller.policy import schedule_agent
from rigloop.hil import read_log
from rigloop.hil.logs import Log
from rigloop.sim import Trace, load_task
from tests.helpers import rigloop
from tests.pages import Page, named, page_of
from tests.pendulums import JOINTS, swing, with_trials


def page_of_file(policy):
    write_report(policy, None, "policy.html")
    return Page(Path("policy.html"))


def changed(policy, change):
    return policy.with_record(history=History(trials=change(policy.history.trials.copy())))


def frames(policy, part):
    """The ends of a part in each frame of the second trial, as x + iy with y upwards."""
    animation = animation_of(policy, cost_of(policy), trial_clips(policy))
    first = round(animation.chapters[1].start_s / 0.02)
    paths = animation.moving[part][first : first + 150]
    x0, y0, x1, y1 = np.array([path[1:].split() for path in paths], float).T
    return x0 - 1j * y0, x1 - 1j * y1


def choices(page):
    return [json.loads(attributes["value"]) for tag, attributes in page.tags if tag == "option"]


@pytest.mark.parametrize("sense", [1, -1])
@pytest.mark.parametrize("unit", JOINTS)
def test_the_joint_and_the_poles_direction_come_from_units_and_motion(unit, sense):
    policy = with_trials(unit, sense=sense, own_rate=True)
    found = find_mechanism(policy.interface, cost_of(policy), trial_clips(policy), False)
    assert (found.joint.kind, found.joint.signal.name, found.sense) == (JOINTS[unit][0], "a", sense)


@pytest.mark.parametrize("name", ["swingup", "furuta"])
def test_the_built_in_poles_fall_behind_their_joints(name):
    task = load_task(name)
    shake = schedule_agent((0.6 * np.cos(0.15 * np.arange(1000)))[:, np.newaxis].tolist())
    clips = episode_clips("", task.simulator(0).trace(shake, 0))
    found = find_mechanism(task.interface, task.file.cost, clips, False)
    assert (found.joint.kind, found.sense) == ({"swingup": "cart", "furuta": "arm"}[name], -1)


@pytest.mark.parametrize(("unit", "degrees", "sense"), [("m", False, 1), ("mm", True, -1)])
def test_a_cart_and_its_pole_are_drawn_where_they_were(unit, degrees, sense):
    policy, (position, _, lean, _, push) = (
        with_trials(unit, degrees, sense),
        swing("cart", 4.5, 150).T,
    )
    hinge, tip = frames(policy, "pole")
    assert hinge == pytest.approx(400 * position / 2, abs=0.6)  # a limit is at 2 m, and at 400
    assert (tip - hinge) / 230 == pytest.approx(np.sin(lean) + 1j * np.cos(lean), abs=0.01)
    ahead = np.angle((tip - hinge) / (frames(policy, "prediction")[1] - hinge))
    assert ahead == pytest.approx(sense * 0.02 * (np.arange(150) % 25 > 0), abs=0.007)
    safe, sent = frames(policy, "command")
    assert (sent - safe) / 120 == pytest.approx(push / 5, abs=0.01)


def test_an_arm_carries_its_pole_round_and_a_wheel_turns_on_the_tip():
    arm, wheel = with_trials("rad"), with_trials("rpm")
    (hub, end), (hinge, _) = frames(arm, "arm"), frames(arm, "pole")
    assert (hub == 0).all() and (end == hinge).all()
    assert end.real == pytest.approx(220 * np.sin(0.5 + swing("arm", 4.5, 150)[:, 0]), abs=0.6)
    (hinge, tip), (hub, rim) = frames(wheel, "pole"), frames(wheel, "wheel")
    assert (hinge == 0).all() and (hub == tip).all()
    assert -np.angle((rim - hub) / tip) == pytest.approx(swing("wheel", 4.5, 150)[:, 0], abs=0.04)


def test_a_poles_own_rate_is_no_wheel():
    policy = with_trials(None, own_rate=True)
    assert animation_of(policy, cost_of(policy), trial_clips(policy)).kind == "bare"


def test_a_turntable_is_not_drawn_as_a_pendulum():
    policy = with_trials(None).with_record(history=History())
    angle = 2 * np.exp(-np.arange(200) / 50) * np.cos(np.arange(200) / 10)
    settling = Trace(angle[:, np.newaxis], -angle, angle**2, False)
    assert animation_of(policy, cost_of(policy), episode_clips("", settling)) is None


@pytest.mark.parametrize(("degrees", "turn"), [(False, math.tau), (True, 360)])
def test_each_trial_is_plotted_unbroken_beside_its_prediction(degrees, turn):
    policy = with_trials("m", degrees)
    page, rows = page_of_file(policy), policy.history.trials[30:]
    figure = page.figures["trial-2"]
    (angle, position), (predicted, _) = (
        [np.array(trace["y"], float) for trace in named(figure, name)]
        for name in ("measured", "predicted")
    )
    assert np.abs(np.diff(rows[:, 1])).max() > 0.9 * turn > 9 * np.abs(np.diff(angle)).max()
    assert np.exp(1j * math.tau * (angle - rows[:, 1]) / turn) == pytest.approx(1, abs=1e-4)
    assert (position, figure["data"][-1]["y"]) == (
        pytest.approx(rows[:, 2]),
        pytest.approx(rows[:, 3]),
    )
    assert np.nanmax(predicted) - angle.max() == pytest.approx(0.02 * turn / math.tau, rel=0.05)
    assert f"Trial 2 3 s RMS error: b {0.02 * turn / math.tau:.2g}, a 0 m" in page.text
    assert "2 trials on the rig, 3.6 s without" in page.text
    assert [choice["duration"] for choice in choices(page)] == [0.58, 2.98]


def test_a_thinned_line_of_a_spinning_angle_never_crosses_the_seam():
    time_s = np.arange(50_000) / 100
    drawn = np.array(line(time_s, 7 * time_s % 360, 1, wrap=360)["y"], float)
    assert np.isnan(drawn).sum() == 9 and np.nanmax(np.abs(np.diff(drawn))) < 2
    flickering = np.where(np.arange(50_000) % 7, 359.9, 0.1)
    drawn = np.array(line(time_s, flickering, 1, wrap=360)["y"], float)
    assert not (np.abs(np.diff(drawn)) > 1).any()


def test_a_dead_encoder_and_trials_of_one_sample_still_get_a_page():
    def dead(rows):
        rows[:, 0], rows[:, 1:3], rows[:, 4:] = np.arange(len(rows)), 0, np.inf
        return rows

    page = page_of_file(changed(with_trials("rpm"), dead))
    for words in ("180 trials", "the first 24 and the last 24", "Trial 180", "no predictions"):
        assert words in page.text
    assert len(page.figures) == len(choices(page)) == 48


def test_text_stays_text_in_the_page_and_in_the_svg():
    odd = '</script></text><i>&"{{1}}'
    policy = with_trials("m", name=odd, unit=odd)
    page = page_of_file(policy)
    assert f"u, -5 to 5 {odd}" in page.text and "i" not in [tag for tag, _ in page.tags]
    write_animation(policy, "a.svg")
    assert f"u, -5 to 5 {odd}" in "".join(ElementTree.parse("a.svg").getroot().itertext())
    with pytest.raises(InputError, match="no trials"):
        write_animation(pid(policy.interface, 1, signal="b"), "b.svg")


def test_an_unfinished_policy_with_no_plant_gets_its_page_from_either_command():
    policy = with_trials("rad")
    origin = policy.origin.model_copy(update={"shortfall": "the motor is too weak"})
    policy.with_record(origin).save("a.policy")
    for words in (["report", "a.policy"], ["eval", "a.policy", "--report", "b.html"]):
        done = rigloop(*words)
        assert (done.returncode, "UNFINISHED" in done.stdout) == (0, True), done.stderr
    assert "cannot be measured" in done.stderr
    assert Path("a.html").read_bytes() == Path("b.html").read_bytes()
    page = Page(Path("a.html"))
    assert "unfinished: the motor is too weak" in page.text and "trial-2" in page.figures
    assert not [tag for tag, attributes in page.tags if {"src", "href"} & {*attributes}]


def test_an_evaluation_adds_its_episodes_to_the_animation(tmp_path):
    task = load_task("swingup")
    page = page_of(pid(task.interface, 20, signal="position", set_point=0.1), task, tmp_path)
    assert "a typical episode, simulated" in page.text and "trial-1" not in page.figures
    last_s = page.figures["response-2"]["data"][0]["x"][-1]
    assert choices(page)[1]["duration"] == pytest.approx(last_s)


def test_a_log_has_a_clip_for_each_time_in_control():
    policy = with_trials("m")
    log = Log(Path("run.csv"), "run", policy.interface)
    for step, row in enumerate(policy.history.trials[:, 1:4].tolist()):
        log.record(step * 0.02, *row, int(not 20 <= step < 30), 1, 0, 0, 0)
    assert log.close() == ""
    write_log_report(read_log("run.csv"), "run.html", policy)
    page = Page(Path("run.html"))
    assert [choice["duration"] for choice in choices(page)] == [0.38, 2.98]
    assert "From 0.6 s" in page.text
