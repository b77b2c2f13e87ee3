"""The commands around a rig, run in this process."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from rigloop.cli.commands.app import app
from tests.helpers import ROOT
from tests.hil.wires import Wire

STORED = ROOT / "tests/stored/1"
LOG, POLICY = STORED / "logs/cruise.csv", STORED / "cruise-sarsa.policy"


def invoke(*words, status=0):
    result = CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in words else result.output


def plot_of(page, name):
    return json.loads(re.search(f'id="{name}">(.*?)</script>', page)[1])


def test_help_loads_no_can_library():
    script = "import sys, rigloop.cli; print({'can', 'cantools', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_part_of_scipy_is_loaded_only_when_it_is_used():
    script = (
        "import sys, scipy, rigloop.hil, rigloop.firmware_export\n"
        "print([name for name in scipy.submodules if f'scipy.{name}' in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_rigs_lists_and_copies_examples():
    assert re.search(r"^odrive +An ODrive", invoke("rigs"), re.MULTILINE)
    assert "cobs-rig.toml" in invoke("rigs", "cobs")
    assert "exists already" in invoke("rigs", "cobs", status=2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "--serial PORT or --rig"),
        (["--rig", "absent.toml"], "cannot read absent.toml"),
        (["--rig", STORED / "rigs/cobs.toml"], "unknown field 'speed'"),
        (["--rig", STORED / "rigs/cruise.toml", "--baud", 9600], "takes no baud"),
        (["--serial", "loop://", "--log", LOG], "never replaces"),
        (["--serial", "loop://", "--set", "speed=3"], "the task has no [[references]]"),
        (["--serial", "loop://", "--set", "3"], "--set takes NAME=NUMBER, not '3'"),
        (["--serial", "loop://", "--profile", "absent.csv"], "cannot read absent.csv"),
        (["--serial", "loop://", "--dither", "a=1", "--dither", "a=2"], "gives a twice"),
        (["--serial", "loop://", "--dither", "9"], "dither needs a command with a range"),
    ],
)
def test_run_refuses_bad_input_and_leaves_no_file(words, cause):
    assert cause in invoke("run", POLICY, *words, "--json", status=2)["error"]
    assert list(Path().iterdir()) == []


def test_an_error_in_the_loop_is_a_fault_with_its_cause(monkeypatch):
    monkeypatch.setattr("rigloop.cli.commands.wire._describe_exchange", lambda *_: 1 / 0)
    with closing(Wire()) as wire, wire.streaming(b"20,20,4\n", 0.02):
        options = ["--serial", wire.port, "--arm", "--lock-step", "--timeout", 20, "--json"]
        result = invoke("run", POLICY, *options, status=1)
        assert wire.rest()[-3:] == [b"0"] * 3
    assert (result["stop_reason"], result["safe_value_sent"]) == ("error", True)
    assert result["detail"].startswith("ZeroDivisionError")


def test_replay_passes_the_same_policy_and_fails_another(cruise):
    assert invoke("replay", POLICY, LOG, "--json")["mismatches"] == 0
    cruise.save("other.policy")
    assert invoke("replay", "other.policy", LOG, "--json", status=1)["mismatches"] > 0


def test_the_report_draws_the_log_and_keeps_its_text_as_text():
    Path("<b>.csv").write_text(LOG.read_text().replace("gear", "<i>gear"))
    Path("<b>.csv.json").write_text('{"detail": "<script>alert(1)</script>"}')
    page = Path(invoke("report", "<b>.csv", "--json")["report"]).read_text()
    ours = page[: page.index("</main>")]
    assert not re.search("<b>|<i>|<script>alert", ours)
    assert "Stopped: &lt;script&gt;" in ours
    speed = np.loadtxt(LOG, delimiter=",", skiprows=1)[:, 1]
    assert plot_of(page, "history")["data"][0]["y"] == pytest.approx(speed)


def test_the_report_shows_a_replay_and_never_replaces_its_log():
    invoke("report", LOG, "--policy", POLICY, "-o", "page.html")
    *_, logged, replayed = plot_of(Path("page.html").read_text(), "history")["data"]
    assert replayed["y"][-31:-1] == logged["y"][-31:-1]
    shutil.copy(LOG, "log.html")
    assert "is an input" in invoke("report", "log.html", status=2)


def test_a_long_log_is_thinned_and_keeps_its_spikes():
    rows = np.zeros((50_000, 10))
    rows[:, 0], rows[31_337, 1] = np.arange(50_000) / 1000, 7
    np.savetxt("long.csv", rows, "%g", ",", header=LOG.read_text().splitlines()[0], comments="")
    invoke("report", "long.csv")
    drawn = plot_of(Path("long.html").read_text(), "history")["data"][0]
    assert (len(drawn["y"]) < 10_000, drawn["x"][drawn["y"].index(7)]) == (True, 31.337)
