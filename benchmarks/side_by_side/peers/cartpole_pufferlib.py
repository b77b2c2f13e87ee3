"""PufferLib's C CartPole, at its best number of environments. `make bench` unpacks its source."""

import json
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

SOURCE = Path(sys.prefix, "pufferlib")
OWN_FLAGS = [*sysconfig.get_config_var("CFLAGS").split(), "-O2", "-flto"]  # as its setup.py has it
BUILDS = {"own": OWN_FLAGS, "native": [*OWN_FLAGS, "-O3", "-march=native", "-ffast-math"]}


def step_time_s(program, flags):
    folders = (SOURCE / "pufferlib/ocean/cartpole", *SOURCE.glob("raylib-*/include"))
    command = ["gcc", *flags, *(f"-I{it}" for it in folders), Path(__file__).with_suffix(".c")]
    subprocess.run([*command, "-o", program, "-lm"], check=True)

    def run(size, steps):
        step_s, length = map(
            float, subprocess.check_output([program, str(size), str(steps)]).split()
        )
        assert length > 190  # of 200: the rule balances the pole
        return step_s

    trial_s, size = min((run(size, 4 * 10**6), size) for size in (1, 4, 16, 64, 256, 1024, 4096))
    return min(run(size, round(1 / trial_s)) for _ in range(2))


with tempfile.TemporaryDirectory() as scratch:
    print(json.dumps({name: step_time_s(Path(scratch, name), it) for name, it in BUILDS.items()}))
