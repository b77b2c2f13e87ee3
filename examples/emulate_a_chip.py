"""Write a policy's Arduino library, and let its C balance the pole from an emulated Uno."""

from rigloop import hil
from rigloop.firmware_export import MissingToolError, emulate_controller, export_project, verify
from rigloop.sim import load_task, train

task = load_task("pendulum")
policy = train(task).policy
project = export_project(policy, "balance")
print(f"wrote {len(project.written)} files in balance/")

try:
    result = verify(policy, "atmega328p", "balance/src/balance.h", probes=5000)
    print(
        f"{result.mismatches} mismatches; {result.cycles} cycles, {result.flash_bytes} B of flash"
    )

    # For a real board, use hil.load_rig("balance/rig.toml", port) in place of board.rig.
    with emulate_controller(policy, "atmega328p") as board:
        played = hil.play(task, board.rig, lock_step=True, duration_s=2)
    replayed = hil.replay(policy, hil.read_log(played.log))
    print(f"{replayed.mismatches} of its {replayed.steps} commands differ from Python's")
except MissingToolError as error:
    print(error)
