"""Drive a simulated car through a serial port. For a real rig, only the port changes."""

import threading

from rigloop.hil import Pty, Serial, play, run
from rigloop.sim import load_task, train

task = load_task("cruise")
policy = train(task, "pod").policy

# Lock-step lets a simulated rig go as fast as the host answers. Never use it on a real one.
settings = {"duration_s": 30, "lock_step": True, "timeout_s": 5}
pty = Pty()
car = threading.Thread(target=play, args=(task, pty), kwargs=settings)
car.start()

exchanges = []
report = run(policy, Serial(pty.port), arm=True, on_exchange=exchanges.append, **settings)
car.join()

speed, set_speed, gear = exchanges[-1].signals
print(f"{report.steps} steps, then stopped: {report.detail}")
print(f"at the end {speed:.2f} m/s, set to {set_speed:.2f} m/s, in gear {gear:.0f}")
raise SystemExit(0 if report.ok else 1)
