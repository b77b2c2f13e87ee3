"""Export and verify, stopped at each moment that matters."""

import os
import resource
import select
import subprocess
import sys
from pathlib import Path

import pytest

from rigloop.controller import InputError
from rigloop.firmware_export import export_project
from tests.helpers import start_rigloop

MACHINE = "src/rig_machine.h"
# Exports into N/rig, a copy of start/rig, and gets the signal just before its Nth change there.
STOPPED_EXPORTS = """
import itertools, os, shutil, signal, sys
from rigloop.controller import Policy
from rigloop.firmware_export import export_project

def stop(event, arguments):
    if event in ("os.mkdir", "os.rename") and next(changes) == moment:
        signal.raise_signal(signal.Signals[sys.argv[1]])

signal.signal(signal.SIGINT, signal.default_int_handler)
policy, changes = Policy.load("new.policy"), itertools.count()
export_project(policy, "whole/rig")
for moment in itertools.count():
    shutil.copytree("start", f"stopped/{moment}")
    if not os.fork():
        sys.addaudithook(stop)
        try:
            export_project(policy, f"stopped/{moment}/rig")
        except KeyboardInterrupt:
            os._exit(1)
        os._exit(0)
    if os.wait()[1] == 0:
        break
"""


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".tmp")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def stopped_exports(policy, signal_name="SIGKILL"):
    policy.save("new.policy")
    Path("start").mkdir(exist_ok=True)
    subprocess.run([sys.executable, "-c", STOPPED_EXPORTS, signal_name], check=True)
    folders = [parent / "rig" for parent in Path("stopped").iterdir()]
    assert len(folders) > 12
    return folders


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_an_interrupted_first_export_can_be_repeated(signal_name, pendulum):
    for folder in stopped_exports(pendulum, signal_name):
        assert export_project(pendulum, folder).kept == []
        assert contents(folder) == contents(Path("whole/rig"))


def test_after_an_interrupted_export_any_policy_can_follow_and_edits_are_kept(pendulum, cruise):
    export_project(pendulum, "start/rig")
    expected, sketch = contents(Path("start/rig")), "examples/Rig/Rig.ino"
    Path("start/rig", sketch).write_text("mine")
    for folder in stopped_exports(cruise):
        (folder / "CMakeLists.txt").write_text("mine too")
        export_project(pendulum, folder)
        assert contents(folder) == expected | {sketch: b"mine", "CMakeLists.txt": b"mine too"}


def test_an_interrupted_export_lets_no_functions_pass_for_those_of_other_units(pendulum, cruise):
    export_project(pendulum, "start/rig")
    old = Path("start/rig", MACHINE).read_text()
    for folder in stopped_exports(cruise):
        text = (folder / MACHINE).read_text()
        (folder / MACHINE).write_text(text + "/* mine */")
        with pytest.raises(InputError, match="other signals or units"):
            export_project(cruise if text == old else pendulum, folder)


@pytest.mark.parametrize("room", [0, 500, 2000, 5000])
@pytest.mark.parametrize("is_first", [True, False])
def test_an_export_that_ran_out_of_room_can_be_repeated(room, is_first, pendulum, cruise):
    if not is_first:
        export_project(pendulum, "rig")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot write"):
            export_project(cruise, "rig")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    export_project(pendulum, "rig")
    export_project(pendulum, "whole/rig")
    assert contents(Path("rig")) == contents(Path("whole/rig"))


# Gets SIGTERM as a function of the standard library returns, and prints the children left over.
TERMINATED_VERIFY = """
import os, signal, sys
import rigloop.cli, rigloop.firmware_export

def terminate(frame, event, argument):
    if event == "return" and frame.f_code.co_name == moment:
        sys.setprofile(None)
        signal.raise_signal(signal.SIGTERM)

moment = sys.argv.pop()
sys.setprofile(terminate)
try:
    rigloop.cli.main()
finally:
    try:
        print(os.waitpid(-1, os.WNOHANG))
    except ChildProcessError:
        pass
"""


@pytest.mark.parametrize("moment", ["mkdtemp", "_execute_child", "_rmtree_safe_fd"])
def test_a_verify_that_is_terminated_at_the_worst_moment_leaves_nothing(
    moment, pendulum_file, tmp_path
):
    command = [sys.executable, "-c", TERMINATED_VERIFY, "verify", pendulum_file, moment]
    settings = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (1, "", [])
    assert done.stderr.endswith("interrupted\n")


def test_a_terminated_verify_ends_the_compilers_children_and_removes_their_files(
    pendulum_file, tmp_path
):
    os.mkfifo("alive")
    Path("cc").write_text(f"mktemp; (echo; exec sleep 600) > {Path('alive').resolve()} & wait")
    settings = os.environ | {"TMPDIR": str(tmp_path), "CC": f"sh {Path('cc').resolve()}"}
    with (
        start_rigloop("verify", pendulum_file, env=settings) as verifying,
        Path("alive").open("rb", buffering=0) as alive,
    ):
        assert alive.read(1) == b"\n"
        verifying.terminate()
        assert (verifying.wait(), list(tmp_path.iterdir())) == (1, [])
        assert select.select([alive], (), (), 60)[0]  # its only writer has ended
