"""docs/tutorial.md, block by block."""

import re
import shlex
from contextlib import ExitStack
from pathlib import Path

import pytest
from typer.testing import CliRunner

from rigloop.cli.commands.app import app
from rigloop.hil import read_log
from rigloop.sim import load_task
from tests.firmware_export.tools import need
from tests.helpers import ROOT, edited, start_rigloop

BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)


def apply_diff(path, diff):
    text = path.read_text()
    for old, new in re.findall(r"^([- ].*)\n((?:\+.*\n)+)", diff, re.MULTILINE):
        lines = [old[1:]] * (old[0] == " ") + [line[1:] for line in new.splitlines()]
        text = edited(text, old[1:], "\n".join(lines))
    path.write_text(text)


def run_commands(block):
    """What each printed. `plant` goes on beside the others, as in a second terminal."""
    with ExitStack() as beside:
        port = ""
        for line in block.splitlines():
            words = shlex.split(line.replace("/dev/pts/3", port))[1:]
            if words[0] == "plant":
                rig = beside.enter_context(start_rigloop(*words))
                beside.callback(rig.kill)
                port = next(filter(None, (re.search(r"/dev/\S+\d", x) for x in rig.stderr)))[0]
            else:
                done = CliRunner().invoke(app, words, catch_exceptions=False)
                assert done.exit_code == 0, done.output
                yield done.stdout


def test_the_tutorial_leads_from_equations_to_a_verified_header():
    need("atmega328p")
    printed = ""
    for kind, block in BLOCKS:
        if kind == "sh":
            printed += "".join(run_commands(block))
        elif kind == "diff":
            apply_diff(Path(block.split()[1]), block)
        elif kind != "text":
            Path(block.split()[1]).write_text(block)

    fitted, truth = load_task("fitted.toml"), load_task("bench.toml").parameters().nominal
    for name in ("gain", "drag", "sag"):
        assert fitted.parameters().spreads[name].between == pytest.approx([truth[name]] * 2, 0.01)
    before, after = map(float, re.findall(r"Policy: 0 failures, mean cost ([\d.]+)", printed))
    assert after < 0.6 * before
    pan = read_log("first.csv").signals[0].values
    assert abs(pan[-400:-200]).min() > 2  # it went the short way
    pan, tilt = (signal.values for signal in read_log("second.csv").signals)
    assert (pan[-1], tilt[-1]) == pytest.approx((1, 0.3), abs=0.01)
    assert "\n0 mismatches" in printed
