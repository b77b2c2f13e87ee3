import html
import json
import re
import subprocess
import sys

import numpy as np
import pytest

from rigloop.cli.report import check_report, write_report
from rigloop.cli.report.contributions import contributions_figure
from rigloop.cli.report.policy_map import policy_map
from rigloop.cli.report.responses import MAX_POINTS, responses
from rigloop.cli.report.table_law import table_laws
from rigloop.controller import (
    Cells,
    Hashing,
    Head,
    History,
    InputError,
    Interface,
    Knots,
    Policy,
    Table,
)
from rigloop.controller.policy.replay import read_at
from rigloop.sim import Trace, evaluate, load_task, parse_task, simulate
from tests.helpers import edited_task, edited_text, rigloop
from tests.pages import Page, cells_of, named, page_of

SHORT = ("duration_s = 50", "duration_s = 2", "episodes = 1000", "episodes = 20")
NO_BASELINE = (
    '[baseline]\nkind = "relay"\nrate = "angular_velocity"',
    "[imperfections]\nforce.gain = 0",
)
AT_REST = Trace(np.zeros((1, 2)), np.zeros(1), np.zeros(1), failed=False)


def map_of(policy, typical):
    return policy_map(*table_laws(policy), typical)


def tilings(interface, hashed):
    random = np.random.default_rng(0)
    grid = [Cells.over(interface, name, 4) for name in interface.names]
    tables = [
        Table.zeros(
            [axis.shifted(layer / 3) for axis in grid],
            2,
            Hashing(slots=16, seed=layer) if hashed else None,
        )
        for layer in range(3)
    ]
    tables = [table.holding(random.integers(-99, 99, table.values.shape)) for table in tables]
    visited = random.random(sum(table.row_count for table in tables)) < 0.5
    return Policy(interface, tables, Head(choices=(-30000, 30000)), None, History(visited=visited))


def test_eval_writes_one_offline_page_with_its_figures(pendulum, pendulum_file, tmp_path):
    (tmp_path / "short.toml").write_text(edited_text("pendulum", *SHORT))
    command = ["eval", pendulum_file, "--task", "short.toml", "--episodes", 20, "--report"]
    done = rigloop(*command, "first.html", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    page = Page(tmp_path / "first.html")
    assert "Mean cost {} {}".format(*re.findall(r"mean cost (\S+),", done.stdout)) in page.text
    assert "The baseline wins" in page.text
    assert "hold every release 20 of 20 met" in page.text
    assert "Extra delay (0.02 s samples) task: 0 policy none" in page.text
    assert page.figures["learning"]["data"][1]["y"] == pendulum.history.curve[:, 1].tolist()
    assert not [tag for tag, attributes in page.tags if {"src", "href"} & {*attributes}]

    evaluation = evaluate(pendulum, load_task(tmp_path / "short.toml"), 20)
    write_report(pendulum, evaluation, tmp_path / "second.html")
    assert (tmp_path / "first.html").read_bytes() == (tmp_path / "second.html").read_bytes()


@pytest.mark.parametrize(
    ("name", "message"), [("report.pdf", r"end it in \.html"), ("absent/a.html", "no folder")]
)
def test_a_bad_path_is_refused(name, message, tmp_path):
    with pytest.raises(InputError, match=message):
        check_report(tmp_path / name)


def test_without_plotly_only_a_report_is_refused(pendulum_file, tmp_path):
    script = "import sys; sys.modules['plotly'] = None; from rigloop.cli import main; main()"
    command = [sys.executable, "-c", script, "eval", pendulum_file, "--episodes", "1"]
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 300}
    assert "Policy: 0 failures" in subprocess.run(command, **options).stdout
    refused = subprocess.run([*command, "--report", "report.html"], **options)
    assert "pip install plotly" in refused.stderr
    assert "Evaluating" not in refused.stderr
    assert not list(tmp_path.iterdir())


def test_text_from_a_task_file_stays_text(pendulum, tmp_path):
    odd = "</script><!--<i>&lt;%{x}{{1}}\"'"
    quoted = json.dumps(odd)
    text = edited_text(
        "pendulum",
        *SHORT,
        *('"hold every release"', quoted),
        *('description = "', f"description = {quoted} # "),
        *("[cost]", f"[cost]\nunit = {quoted}"),
    )
    page = page_of(pendulum, parse_task(text, odd), tmp_path)
    assert f"{odd} {odd} Policy" in page.text  # the name and the description
    assert f"{odd} 20 of 20" in page.text
    assert "i" not in [tag for tag, _ in page.tags]
    title = page.figures["response-1"]["layout"]["yaxis4"]["title"]["text"]
    unit = title.removeprefix("cost<br>")
    assert not re.search("[<>%]", unit)
    assert html.unescape(unit) == f"({odd})"


def test_a_policys_own_units_stay_text_on_the_map(pendulum):
    angle, *others = pendulum.interface.signals
    signals = (angle.model_copy(update={"unit": "<b>"}), *others)
    interface = Interface(period_s=0.02, signals=signals, command=pendulum.interface.command)
    figure = map_of(Policy(interface, pendulum.tables, pendulum.head), AT_REST).figure
    assert figure["layout"]["xaxis"]["title"]["text"] == "angle (&lt;b&gt;)"


@pytest.mark.parametrize("start", ["0.03", "1"], ids=["falls", "starts beyond a limit"])
def test_a_bare_failing_policy_without_a_baseline_gets_a_page(pendulum, start, tmp_path):
    table = Table.zeros([Cells.over(pendulum.interface, "angle", 2)])
    start = ("start_angle_rad = ", f"start_angle_rad = {start} # ")
    task = edited_task("pendulum", *SHORT, *NO_BASELINE, *start)
    page = page_of(Policy(pendulum.interface, [table]), task, tmp_path)
    for words in (
        "MISSED",
        "no baseline: no command",
        "no learning curve",
        "no margins",
        "does not record",
    ):
        assert words in page.text


def test_the_responses_are_the_median_and_the_worst_episode(pendulum):
    task = edited_task("pendulum", *SHORT)
    evaluation = evaluate(pendulum, task, 21, seed=5)
    costs = evaluation.outcomes.cost
    typical, worst = responses(pendulum, evaluation)
    assert (costs[typical.episode], costs[worst.episode]) == (np.median(costs), costs.max())
    ours, theirs = named(worst.figure, "policy"), named(worst.figure, "Relay")
    assert ours[0]["y"][0] == theirs[0]["y"][0]  # the same release
    assert np.mean(ours[-1]["y"]) == pytest.approx(costs.max())
    assert np.mean(theirs[-1]["y"]) == pytest.approx(evaluation.baseline.cost[worst.episode])


def test_a_long_episode_is_thinned_and_keeps_its_peaks(pendulum):
    task = edited_task("pendulum", "duration_s = 50", "duration_s = 2000", "= 1000", "= 1")
    typical, _ = responses(pendulum, evaluate(pendulum, task, 1))
    drawn, whole = named(typical.figure, "policy")[1]["y"], simulate(pendulum, task).signals[:, 1]
    assert len(drawn) <= MAX_POINTS < len(whole)
    assert (min(drawn), max(drawn)) == pytest.approx((whole.min(), whole.max()))


@pytest.mark.parametrize("form", ["pod", "tilings", "hashed"])
def test_the_map_shows_what_the_policy_does_and_where_it_has_not_been(pendulum, form):
    policy = pendulum if form == "pod" else tilings(pendulum.interface, form == "hashed")
    scales, hatchings = policy.interface.scales, set()
    for angle, spin, command, over in cells_of(map_of(policy, AT_REST).figure):
        counts = [scales["angle"].nearest(angle), scales["angular_velocity"].nearest(spin)]
        seen = policy.history.visited[read_at(policy, np.array([counts]))[1] > 0]
        partly = " in some of the tables" if seen.any() else ""
        assert over == ([] if seen.all() else [f"never visited{partly}"])
        hatchings.update(over)
        policy.reset()
        assert policy.step([angle, spin]) == command or policy.latched
    assert len(hatchings) == (1 if form == "pod" else 2)


def test_interpolated_tables_are_drawn_one_by_one_and_as_a_slice():
    interface = load_task("cartpole").interface
    gains = {"position": 2, "angle": -40, "angular_velocity": -5}
    knots = {"position": [-0.5, 0, 0.5], "angle": [-0.2, 0, 0.2], "angular_velocity": [-2, 0, 2]}
    tables = [
        Table.zeros([Knots.at(interface, name, at)]).holding(np.multiply(at, gains[name] * 1000))
        for name, at in knots.items()
    ]
    history = History(visited=np.arange(9) != 5)  # all but the angle's last knot
    policy = Policy(interface, tables, Head(gain=10), history=history)
    (unvisited,) = named(contributions_figure(*table_laws(policy)), "never visited")
    assert (*unvisited["x"], *unvisited["y"]) == pytest.approx((0.2, -8), abs=1e-3)

    swing = np.column_stack([np.full(50, 0.25), 0.1 * np.sin(np.arange(50) / 5)])
    found = map_of(policy, Trace(swing, np.zeros(50), np.zeros(50), failed=False))
    assert found.held == [("position", 0.25, "m")]
    cells = [*cells_of(found.figure)]
    assert {bool(over) for *_, over in cells} == {False, True}
    for angle, spin, command, over in cells:
        law = 2 * 0.25 - 40 * np.clip(angle, -0.2, 0.2) - 5 * spin
        assert command == pytest.approx(np.clip(law, -3, 3), abs=0.02)
        assert bool(over) == (angle > 0.1) or abs(angle - 0.1) < 1e-4


def test_an_increment_is_not_held_to_the_commands_range():
    interface = load_task("cruise").interface
    table = Table.zeros([Cells.over(interface, "error", 2)]).holding([100, -100])
    steady = Trace(np.array([[20.0, 20.0, 4.0]]), np.zeros(1), np.zeros(1), failed=False)
    heatmap = map_of(Policy(interface, [table], Head(increment=True)), steady).figure["data"][0]
    assert heatmap["z"] == [[0.01, -0.01]]
    assert heatmap["colorbar"]["title"]["text"] == "change of pedal a step"


def test_a_radars_page_shows_each_pulse_its_errors_and_their_limits(radar, tmp_path):
    page = page_of(radar, load_task("radar"), tmp_path)
    figure = page.figures["response-1"]
    trace = responses(radar, evaluate(radar, episodes=20))[0].trace
    pointing, *_, pulses, _ = named(figure, "policy")
    assert pointing["y"] == pytest.approx(trace.signals[:, 0], rel=1e-6)
    assert pulses["x"] == pytest.approx(0.05 * np.flatnonzero(trace.commands))
    limits = {(shape["yref"], shape["y0"]) for shape in figure["layout"]["shapes"]}
    assert limits == {("y", 1), ("y2", 1)}
    assert figure["layout"]["yaxis2"]["type"] == "log"
    assert "Mean failed_hand_offs 1 0" in page.text


def test_a_page_replaces_only_an_earlier_report(pendulum, tmp_path):
    page, evaluation = tmp_path / "page.html", evaluate(pendulum, episodes=1)
    write_report(pendulum, evaluation, page)
    check_report(page)
    page.write_text("<title>My notes</title>")
    with pytest.raises(InputError, match="no report that rigloop wrote"):
        write_report(pendulum, evaluation, page)
    assert page.read_text() == "<title>My notes</title>"
