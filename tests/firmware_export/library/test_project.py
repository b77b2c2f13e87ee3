"""The exported folder: what export keeps, and building it with CMake and Arduino's own tools."""

import select
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from rigloop import hil
from rigloop.controller import Cells, InputError, Origin, Policy, Table, state_space
from rigloop.firmware_export import emulate_image, export, export_project, verify
from rigloop.sim import load_task
from tests.firmware_export.tools import (
    STRICT,
    assert_same_as_simulation,
    build_sketch,
    command_for,
    kill_a_live_host,
    need_program,
    stored,
    two_motors,
    wait_until,
)
from tests.helpers import ROOT, edited, edited_task, rigloop_json


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(path, *replacements):
    path.write_text(edited(path.read_text(), *replacements))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my-rig"


def test_from_a_task_to_a_policy_the_users_edits_are_kept(
    folder, pendulum, pendulum_file, tmp_path
):
    assert rigloop_json("firmware", "pendulum", "-o", folder)["kept"] == []
    own = [folder / name for name in ("examples/Rig/Rig.ino", "src/my_rig_machine.h", "rig.toml")]
    edit(own[0], "void setup() {", "void setup() {  // mine")
    edit(own[1], "(void)command;", "analogWrite(9, command);")
    edit(own[2], "/dev/ttyACM0", "COM3")
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)

    exported = rigloop_json("export", pendulum_file, "-o", folder)
    assert exported["kept"] == [*map(str, own)]
    assert all(path.read_bytes() == before[path] for path in [*own, folder / "notes.txt"])
    export(pendulum, tmp_path / "my-rig.h")
    assert Path(exported["header"]).read_bytes() == (tmp_path / "my-rig.h").read_bytes()
    after = contents(folder)
    assert export_project(pendulum, folder).kept == own
    assert contents(folder) == after


def test_what_was_not_edited_follows_the_policy_even_in_a_renamed_folder(folder, pendulum, cruise):
    export_project(pendulum, folder)
    for path, data in contents(folder).items():
        path.write_bytes(data.replace(b"\n", b"\r\n"))  # as Git does on Windows
    renamed = folder.rename(folder.with_name("copy of my-rig (2)"))
    assert export_project(cruise, renamed).kept == []
    export_project(cruise, folder)
    assert {path.name: data for path, data in contents(renamed).items()} == {
        path.name: data for path, data in contents(folder).items()
    }


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("src/my_rig.h", "", "has been edited"),
        ("src/my_rig_rig.h", "/* mine */", "has been edited"),
        ("rig.toml", "[serial]", "for another period, signals or command"),
        (".rigloop.json", "{", "is damaged"),
        (".rigloop.json", '{"name": "../x"}', "is damaged"),
        (".rigloop.json", None, "did not write"),
    ],
)
def test_an_edit_that_cannot_be_kept_stops_the_export(
    file, text, message, folder, pendulum, cruise
):
    export_project(pendulum, folder)
    (folder / file).unlink() if text is None else (folder / file).write_text(text)
    before = contents(folder)
    with pytest.raises(InputError, match=message):
        export_project(cruise, folder)
    assert contents(folder) == before


def test_a_folder_that_cannot_be_one_is_refused(pendulum, tmp_path):
    (tmp_path / "file").write_text("mine")
    refusals = {"file": "as a folder", "file/p": "Not a dir", "2wheel": "letter", "p.h": "header"}
    refusals |= {"math": "would hide", "Arduino": "would hide"}
    for name, message in refusals.items():
        with pytest.raises(InputError, match=message):
            export_project(pendulum, tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_policy_whose_plant_is_code_needs_no_task(folder):
    task = load_task(ROOT / "examples/own_plant/levitator.toml")
    table = Table.zeros([Cells.over(task.interface, task.interface.names[0], 2)]).holding([-9, 900])
    policy = Policy(task.interface, [table], origin=Origin(task_name="own", task_text=task.text))
    export_project(policy, folder)
    assert verify(policy, header=folder / "src/my_rig.h", probes=1).ok


def compile_headers(folder, *flags):
    source = '#include "my_rig_rig.h"\n#include "my_rig_controller.h"\n'
    command = [*flags, *STRICT, "-Isrc", "-"]
    return subprocess.run(command, input=source, cwd=folder, capture_output=True, text=True)


def test_a_policy_left_over_from_another_task_does_not_compile(folder, pendulum):
    export_project(pendulum, folder)
    assert compile_headers(folder, "g++", "-xc++", "-std=c++98", "-fsyntax-only").stderr == ""
    export_project(edited_task("pendulum", "period_s = 0.02", "period_s = 0.01"), folder)
    assert "export the policy again" in compile_headers(folder, "gcc", "-xc", "-E").stderr


@pytest.mark.parametrize("has_several", [False, True])
def test_text_from_a_task_stays_text_in_every_file(has_several, folder, pendulum):
    policy = two_motors() if has_several else pendulum
    text = '*/ oops\n"oops"\\'
    signals, commands = (
        [item.model_copy(update={"unit": text}) for item in items]
        for items in (policy.interface.signals, policy.interface.commands)
    )
    interface = policy.interface.replaced(signals=signals, commands=commands)
    origin = policy.origin.model_copy(update={"task_name": text, "learner": text})
    project = export_project(Policy(interface, origin=origin, blocks=policy.blocks), folder)
    assert {path.suffix for path in project.written if "oops" in path.read_text()} == {".h"}
    built = compile_headers(folder, "gcc", "-xc", "-E")
    assert (built.returncode, "oops" in built.stdout) == (0, False)


def test_cmake_builds_a_program_with_the_library(folder, tmp_path):
    need_program("cmake")
    export_project(two_motors(), folder)
    assert compile_headers(folder, "g++", "-xc++", "-std=c++98", "-fsyntax-only").stderr == ""
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.10)\nproject(mine C)\nadd_subdirectory(my-rig)\n"
        "add_executable(mine main.c)\ntarget_link_libraries(mine my_rig::my_rig)\n"
    )
    (tmp_path / "main.c").write_text(
        '#define MY_RIG_SELF_TEST\n#include "my_rig.h"\n#include "my_rig_rig.h"\n'
        "int main(void) { return !my_rig_self_test(); }\n"
    )
    for command in (["cmake", "-B", "build"], ["cmake", "--build", "build"], ["build/mine"]):
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)


def test_the_controller_sketch_gives_the_commands_of_the_simulation(folder):
    export_project(policy := stored("cartpole-model"), folder)
    with emulate_image(build_sketch(folder, "Controller"), "atmega328p") as uno:
        assert_same_as_simulation(policy, hil.load_rig(folder / "rig.toml", uno.port), 150)


def test_the_rig_sketch_survives_a_killed_host_and_a_hung_sensor(folder, pendulum):
    """Its machine reports the motor as one signal, and how long that last held as the other."""
    export_project(load_task("pendulum"), folder)
    reading = "signals[0] = held_s / 100; signals[1] = motor / 64; while (motor == 1);"
    driving = "held_s = micros() / 1e6 - since_s; since_s += held_s; motor = command;"
    edit(
        folder / "src/my_rig_machine.h",
        *('#include "my_rig_wire.h"', '#include "my_rig_wire.h"\nfloat motor, held_s, since_s;'),
        *(
            "(void)signals;",
            reading,
        ),
        *(
            "(void)command;",
            driving,
        ),
        *("/* #define MY_RIG_WATCHDOG_US 100000 */", "#define MY_RIG_WATCHDOG_US 480000"),
    )
    with emulate_image(build_sketch(folder, "Rig"), "atmega328p") as uno:
        log = Path("host.csv")
        is_live = lambda: log.exists() and log.read_text().count(",1,1,") > 3  # noqa: E731
        words = "--serial", uno.port, "--log", log
        kill_a_live_host(pendulum, folder / "rig.toml", is_live, *words)
        rig = hil.load_rig(folder / "rig.toml", uno.port)
        with closing(rig.open(pendulum.interface, 1.0)) as link:
            wait_until(lambda: any(not armed for *_, armed in link.receive_samples(0.1)))
            held, motor, armed = command_for(link, 3, samples=3)
            assert (motor, armed) == (0, 0)
            assert 0.46 < 100 * held <= 0.48
            link.send_fixed("on_arm")
            assert command_for(link, 3, samples=3)[1:] == (3 / 64, 1)
            link.send_commands([1])
            after = wait_until(lambda: [s for s in link.receive_samples(0.1) if s[1] != 3 / 64])
            assert after[0][1:] == (0, 0)


def test_the_rig_sketch_keeps_up_when_a_pass_takes_nearly_half_a_period(folder, pendulum):
    """Its machine counts its readings, and keeps the last command that was not the safe value."""
    export_project(load_task("pendulum"), folder)
    edit(folder / "examples/Rig/Rig.ino", "void loop() {", "void loop() { delay(8);")
    edit(
        folder / "src/my_rig_machine.h",
        *('#include "my_rig_wire.h"', '#include "my_rig_wire.h"\nfloat readings, pushed;'),
        *("(void)signals;", "signals[0] = ++readings; signals[1] = pushed;"),
        *("(void)command;", "if (command != 0) pushed = command;"),
    )
    with emulate_image(build_sketch(folder, "Rig"), "atmega328p") as uno:
        rig, samples = hil.load_rig(folder / "rig.toml", uno.port), []
        with closing(rig.open(pendulum.interface, 1.0)) as link:
            while len(samples) < 20 or samples[-1][1] != 3:
                samples += wait_until(lambda: link.receive_samples(0.1))
                assert samples[-1][0] - samples[0][0] == len(samples) - 1
                link.send_fixed("on_arm")
                link.send_commands([3])
                assert len(samples) < 1000


def read_line(port):
    assert select.select([port], (), (), 60)[0]
    return port.readline().decode().strip()


def test_the_standalone_sketch_runs_the_policy_only_while_it_is_armed(folder, pendulum):
    """Its pole is out of the ready window at first, and past its limit in the second run."""
    export_project(pendulum, folder)
    rig_file = folder / "rig.toml"  # its readings are no machine's
    rig_file.write_text(f'waive = ["jump", "stuck"]\n{rig_file.read_text()}')
    export_project(pendulum, folder)
    reading = "signals[0] = changes < 3 ? 0.02 : 0.06; signals[1] = !tries;"
    driving = "if (command != motor) Serial.println(motor = command), ++changes;"
    refusal = 'Serial.println(F("Not ready."));'
    edit(folder / "examples/Standalone/Standalone.ino", refusal, f"{refusal} ++tries;")
    edit(
        folder / "src/my_rig_machine.h",
        *('#include "my_rig_wire.h"', '#include "my_rig_wire.h"\nfloat motor; int changes, tries;'),
        *("(void)signals;", reading, "(void)command;", driving),
    )
    pendulum.reset()
    push = f"{pendulum.step([0.02, 0]):.2f}"
    image = build_sketch(folder, "Standalone")
    # Unlike pyserial, `open` keeps what the sketch has said already.
    with emulate_image(image, "atmega328p") as uno, Path(uno.port).open("r+b", 0) as monitor:

        def reply(keys, lines):
            monitor.write(keys)
            return [read_line(monitor) for _ in range(lines)]

        assert reply(b"", 1) == ["Send a to arm."]
        assert reply(b"a\r\n", 1) == ["Not ready."]
        assert reply(b"a\r\n", 2) == [push, "Armed."]
        assert reply(b"whoa\r\nabort\nwhoa", 2) == ["0.00", "Stopped."]
        assert not select.select([monitor], (), (), 1)[0]
        assert reply(b"\na", 4) == [push, "Armed.", "0.00", "Stopped."]
        assert reply(b"a\n", 1) == ["Not ready."]


def test_the_standalone_sketch_follows_references_as_they_change(folder):
    """Each line that its motors print moves the story on by one."""
    export_project(policy := two_motors(), folder)
    rig_file = folder / "rig.toml"  # its readings are no machine's
    rig_file.write_text(f'waive = ["jump", "stuck"]\n{rig_file.read_text()}')
    export_project(policy, folder)
    driving = """
        static float lift, turn = 0.5;
        if (commands[0] == lift && commands[1] == turn) return;
        Serial.print(lift = commands[0]); Serial.print(' '); Serial.println(turn = commands[1]);
        ++stage;
    """
    edit(
        folder / "src/my_rig_machine.h",
        *('#include "my_rig_wire.h"', '#include "my_rig_wire.h"\nint stage;'),
        *("(void)signals;", "signals[0] = stage < 2 ? 1.5 : 1.25; signals[1] = 170;"),
        *("(void)commands;", driving),
    )
    setting = """void update_references() {
        const float targets[] = {0, -170, -170, -170, -60, NAN, NAN};
        my_rig_set_reference(&references, my_rig_reference_target, targets[stage]);
        if (stage == 3) my_rig_set_reference(&references, my_rig_reference_goal, 9);
    """
    refusal = 'Serial.println(F("Not ready."));'
    sketch = folder / "examples/Standalone/Standalone.ino"
    edit(sketch, "void update_references() {", setting, refusal, f"{refusal} ++stage;")
    image = build_sketch(folder, "Standalone")
    with emulate_image(image, "atmega328p") as uno, Path(uno.port).open("r+b", 0) as monitor:
        assert read_line(monitor) == "Send a to arm."
        monitor.write(b"a\n")
        assert [read_line(monitor) for _ in "12"] == ["A reference is out of range.", "Not ready."]
        monitor.write(b"a\n")
        assert [read_line(monitor) for _ in range(7)] == [
            "0.00 0.20",  # the goal is the height at arming, and the target is across the seam
            "Armed.",
            "0.25 0.20",  # the height has fallen
            "1.75 0.20",  # the goal is saturated
            "1.75 0.90",  # and so is the target
            "0.00 0.50",
            "Stopped.",
        ]


def test_a_sketch_without_references_is_not_kept_for_a_policy_with_them(folder):
    policy = two_motors()
    plain = state_space(policy.interface.replaced(references=[]), [], [], [], [[1, 0], [1, 0]])
    export_project(plain, folder)
    edit(folder / "examples/Standalone/Standalone.ino", "void setup() {", "void setup() { // mine")
    with pytest.raises(InputError, match="is for a policy without references"):
        export_project(policy, folder)


def test_the_users_functions_are_not_kept_for_other_units(folder, pendulum):
    export_project(pendulum, folder)
    edit(folder / "src/my_rig_machine.h", "(void)command;", "analogWrite(9, command);")
    command = pendulum.interface.command.model_copy(update={"unit": "V"})
    in_volts = Policy(pendulum.interface.replaced(command=command), pendulum.tables)
    before = contents(folder)
    with pytest.raises(InputError, match="is for other signals or units"):
        export_project(in_volts, folder)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("lines", "key"),
    [
        ("[command]\nsign = -1", "command.sign"),
        ("[commands.force]\nsign = -1", "commands.force.sign"),
        ("[signals]\nangle = { offset = 0.01 }", "signals.angle.offset"),
        ("[watch.tilt]\nfrom = 'angle'\nlimits = [-0.1, 0.1]", "watch.tilt"),
    ],
)
def test_a_correction_that_only_the_host_makes_is_not_flashed_away(lines, key, folder, pendulum):
    task = load_task("pendulum")
    export_project(task, folder)
    with (folder / "rig.toml").open("a") as file:
        file.write(lines)
    assert export_project(task, folder).kept == [folder / "rig.toml"]
    before = contents(folder)
    with pytest.raises(InputError, match=f"sets {key}, which the Standalone sketch"):
        export_project(pendulum, folder)
    assert contents(folder) == before


def test_a_header_keeps_the_limits_of_watched_signals(folder, pendulum):
    watch = '[[rig.watch]]\nname = "position"\nlimits = [-0.4, 0.4]\nready = [-0.1, 0.1]\n'
    origin = pendulum.origin.model_copy(update={"task_text": pendulum.origin.task_text + watch})
    export_project(policy := pendulum.with_record(origin), folder)
    assert verify(policy, probes=100).ok
    (folder / "main.c").write_text("""
        #include <math.h>
        #include <stdio.h>
        #include "my_rig_controller.h"
        int main(void) {
            const float upright[] = {0.01f, 0}, positions[] = {0.1f, 0.2f, -0.4f, 0.41f, 0, NAN};
            static my_rig_state state;
            for (int at = 0; at < 6; ++at) {
                if (at == 0 || at == 5) my_rig_reset(&state);
                const float force = my_rig_step(&state, upright, &positions[at]);
                printf("%d%.0f ", my_rig_ready(upright, &positions[at]), fabs(force));
            }
        }
    """)
    subprocess.run(["gcc", *STRICT, "-Isrc", "main.c"], cwd=folder, check=True)
    printed = subprocess.check_output(folder / "a.out", text=True)
    assert printed.split() == ["13", "03", "03", "00", "10", "00"]
    build_sketch(folder, "Standalone")


def test_a_board_with_no_hang_guard_must_be_given_one(folder, pendulum):
    export_project(pendulum, folder)
    (folder / "src/Arduino.h").touch()
    as_another_board = "g++", "-xc++", "-DARDUINO", "-fsyntax-only"
    assert "would leave the motor running" in compile_headers(folder, *as_another_board).stderr
    edit(folder / "src/my_rig_machine.h", "#if 0", "#if 1")
    assert compile_headers(folder, *as_another_board).stderr == ""


def test_the_standalone_sketch_stops_if_it_cannot_keep_its_period(folder, pendulum):
    export_project(pendulum, folder)
    reading = "signals[0] = signals[1] = 0; delay(26);"
    edit(folder / "src/my_rig_machine.h", "(void)signals;", reading)
    image = build_sketch(folder, "Standalone")
    with emulate_image(image, "atmega328p") as uno, Path(uno.port).open("r+b", 0) as monitor:
        assert read_line(monitor) == "Send a to arm."
        monitor.write(b"a\n")
        said = [read_line(monitor) for _ in range(3)]
    assert said == ["Armed.", "Stopped.", "The loop is too slow for the period."]


def test_a_task_text_in_a_policy_has_the_limits_of_a_task_file(pendulum):
    for text, cause in {".".join("a" * 20_000) + "=1": "16 levels", "=": "not valid"}.items():
        policy = Policy(pendulum.interface, pendulum.tables, pendulum.head, Origin(task_text=text))
        with pytest.raises(InputError, match=cause):
            export_project(policy, "rig")
