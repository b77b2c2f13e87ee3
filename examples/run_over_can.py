"""Drive a simulated car over CAN while its bus misbehaves, then check the log by a replay."""

import threading
from pathlib import Path
from tempfile import TemporaryDirectory

from rigloop.hil import Pty, copy_rig, load_rig, play, read_log, replay, run
from rigloop.sim import load_task, train

task = load_task("cruise")
policy = train(task, "pod").policy

with TemporaryDirectory() as folder:
    rig_file, _ = copy_rig("cruise", Path(folder, "car.toml"))
    settings = {"duration_s": 20, "lock_step": True, "timeout_s": 10}
    pty = Pty(load_rig(rig_file))
    playing = settings | {"faults": ["garbage@5-6"]}
    car = threading.Thread(target=play, args=(task, pty), kwargs=playing)
    car.start()
    # For a real car, leave out the port and lock_step.
    report = run(policy, load_rig(rig_file, port=pty.port), arm=True, **settings)
    car.join()

log = read_log(report.log)
speed = log.signals[0]
print(f"{report.steps} steps and {report.bad_frames} bad frames, then stopped: {report.detail}")
print(f"{speed.name} ended at {speed.values[-1]:.2f} {speed.unit}")
print(f"commands that differ in a replay of {report.log}: {replay(policy, log).mismatches}")
raise SystemExit(0 if report.ok else 1)
