"""Pages for several commands, references, angles, and policies of any blocks."""

from pathlib import Path

import numpy as np
import pytest

from rigloop.cli.report import write_log_report
from rigloop.cli.report.blocks import block_rows
from rigloop.cli.report.policy_map import policy_map
from rigloop.cli.report.responses import responses
from rigloop.cli.report.step_response import STEPS_AFTER, STEPS_BEFORE, step_response
from rigloop.cli.report.table_law import table_laws
from rigloop.controller import Cells, History, Policy, Table, pid
from rigloop.controller.policy.blocks import Delay, Lookup, Sum
from rigloop.hil import read_log
from rigloop.hil.logs import Log
from rigloop.sim import Trace, evaluate, parse_task, simulate
from tests.machines import TWO_INTEGRATORS, machine
from tests.pages import Page, cells_of, named, page_of


@pytest.fixture(scope="module")
def tanks(tmp_path_factory):
    return machine("tanks", tmp_path_factory.mktemp("tanks"))


@pytest.fixture(scope="module")
def turntable(tmp_path_factory):
    return machine("turntable", tmp_path_factory.mktemp("turntable"))


@pytest.fixture(scope="module")
def levels(tanks):
    return pid(tanks.interface, [400, 30], [20, 2])


def titles(figure):
    return [axis["title"]["text"] for key, axis in figure["layout"].items() if "yaxis" in key]


def log_page(policy, trace, given):
    interface = policy.interface
    log = Log(Path("run.csv"), "run", interface)
    for step, row in enumerate(np.hstack([trace.signals, trace.command_rows])):
        log.record(step * interface.period_s, *row, 1, 1, 0, 0, 0)
    assert log.close() == ""
    write_log_report(read_log("run.csv"), "run.html", given)
    return Page(Path("run.html"))


def test_a_pid_of_two_loops_gets_a_whole_page(tanks, levels, tmp_path):
    page, evaluation = page_of(levels, tanks, tmp_path), evaluate(levels, tanks, 20)
    figure, trace = page.figures["response-1"], responses(levels, evaluation)[0].trace
    assert titles(figure)[2:] == ["pump_a<br>(&#37;)", "pump_b<br>(V)", "cost"]
    assert named(figure, "policy")[3]["y"] == pytest.approx(trace.commands[:, 1])
    (target,) = named(figure, "right_target")
    assert (target["yaxis"], target["y"]) == ("y2", pytest.approx(trace.signals[:, 3]))
    for words in ("Travel of pump_b", "Drive gain of pump_b", "integrator e1, last pump_b i1"):
        assert words in page.text
    assert {*page.figures} == {"response-1", "response-2", "bode-pump_a", "bode-pump_b", "steps"}


def test_the_bode_plot_is_the_loops_closed_form_beside_the_baselines(tmp_path):
    """x' = u under u = -12 x: L = 1.2 / (z - 1). The other loop is open, so it has no curve."""
    task = parse_task(TWO_INTEGRATORS)
    page = page_of(pid(task.interface, [12, 0]), task, tmp_path)
    gain, phase, gain_bar, phase_bar = named(page.figures["bode-u"], "policy")
    loop = 1.2 / (np.exp(0.2j * np.pi * np.array(gain["x"])) - 1)
    assert gain["y"] == pytest.approx(20 * np.log10(abs(loop)), abs=0.02)
    assert phase["y"] == pytest.approx(-90 - 18 * np.array(phase["x"]), abs=0.1)
    assert (gain_bar["x"], gain_bar["y"]) == ([5, 5], pytest.approx([0, -4.437], abs=0.01))
    assert phase_bar["y"] == pytest.approx([-180, -180 + np.degrees(np.arccos(0.6))], abs=0.1)
    assert named(page.figures["bode-v"], "policy")[0]["x"] == []
    assert named(page.figures["bode-v"], "LQG")[0]["x"]
    for words in ("1.67 (+4.4 dB) at 5 Hz", "53.1°", "holds up to 1.6 times the drive's gain"):
        assert words in page.text


def test_an_angles_line_has_a_gap_at_the_seam(turntable):
    policy = pid(turntable.interface, 1)  # it overshoots, so that it crosses often
    worst = responses(policy, evaluate(policy, turntable, 20))[1]
    bearing, drawn = worst.trace.signals[:, 0], named(worst.figure, "policy")[0]["y"]
    assert drawn.count(None) == (np.abs(np.diff(bearing)) > np.pi).sum() > 0
    assert np.nanmax(np.abs(np.diff(np.array(drawn, float)))) < 0.5


def test_the_step_response_of_a_pi_is_its_closed_form(levels):
    steady = Trace(np.array([[0.3, 0.3, 0.4, 0.5]]), np.array([[40.0, 6]]), np.zeros(1), False)
    found = step_response(levels, steady)
    assert [value for _, value, _ in found.held] == [0.4, 0.5, 0.4, 0.5]
    integral = 2 * 0.5 * np.arange(1, STEPS_AFTER + 1)
    change = np.r_[np.zeros(STEPS_BEFORE), 30 + integral]
    for name, size in [("right +0.01 m", -0.01), ("right_target +0.002 m", 0.002)]:
        first, second = named(found.figure, name)
        assert first["y"] == pytest.approx([0] * len(change), abs=0.02)
        assert second["y"] == pytest.approx(size * change, abs=0.005)


def test_a_step_response_ends_where_a_drifting_policy_saturates(tanks):
    drifting = pid(tanks.interface, 0, [100, 0], set_point=0.5)  # 5 % a sample, from 42 %
    low = Trace(np.full((1, 4), 0.4), np.array([[42.0, 0]]), np.zeros(1), False)
    first, _ = named(step_response(drifting, low).figure, "left +0.01 m")
    assert first["y"][STEPS_BEFORE:] == pytest.approx(-0.5 * np.arange(1, 8), abs=0.03)


def test_each_command_of_tables_has_its_own_map_unless_it_reads_a_block(tanks, tmp_path):
    interface = tanks.interface
    first = Table.zeros([Cells.over(interface, "left", 2)]).holding([7000, 1000])
    second = Table.zeros([Cells.over(interface, "right", 3)]).holding([9000, 4000, 0])
    blocks = [Lookup(name="pump_a", tables=(first,)), Lookup(name="pump_b", tables=(second,))]
    policy = Policy(interface, blocks=blocks, history=History(visited=np.arange(5) != 3))
    trace = simulate(policy, tanks)
    maps = [[*cells_of(policy_map(law, trace).figure)] for law in table_laws(policy)]
    assert [[cell[2:] for cell in cells] for cells in maps] == [
        [(70, []), (10, [])],
        [(9, []), (4, ["never visited"]), (0, [])],
    ]

    late = Table(axes=(first.axes[0].model_copy(update={"input": "late"}),), values=first.values)
    blocks[:1] = Delay(name="late", of="left", samples=3), Lookup(name="pump_a", tables=(late,))
    policy = Policy(interface, blocks=blocks)
    assert block_rows(policy)[0] == ("delay", "3 samples", "left", "late")
    assert {"map-pump_b", "steps"} <= {*page_of(policy, tanks, tmp_path).figures} - {"map-pump_a"}


def test_a_sum_reads_its_terms_and_its_own_last_value(turntable):
    name = turntable.interface.command.name
    blocks = [Sum(name="slow", gains={"slow": 9, "bearing": 1}), Sum(name=name, gains={"slow": 1})]
    rows = block_rows(Policy(turntable.interface, blocks=blocks))
    assert [row.reads for row in rows] == ["last slow, bearing", "slow"]


def test_a_log_has_a_plot_for_each_reference_and_command(tanks, levels):
    trace = simulate(levels, tanks)
    figure = log_page(levels, trace, None).figures["history"]
    assert titles(figure)[2:5] == ["left_target (m)", "right_target (m)", "pump_a (&#37;)"]
    drawn = np.transpose([line["y"] for line in figure["data"]])
    assert drawn == pytest.approx(np.hstack([trace.signals, trace.commands]))


def test_with_a_policy_a_log_has_references_on_their_signals_and_each_replay(tanks, levels):
    trace, other = simulate(levels, tanks), pid(tanks.interface, [400, 60], [20, 2])
    figure = log_page(levels, trace, other).figures["history"]
    assert (len(titles(figure)), named(figure, "right_target")[0]["yaxis"]) == (4, "y2")
    pairs = zip(named(figure, "logged"), named(figure, "replayed"), strict=True)
    assert [logged["y"] == pytest.approx(again["y"], abs=0.011) for logged, again in pairs] == [
        True,
        False,
    ]
