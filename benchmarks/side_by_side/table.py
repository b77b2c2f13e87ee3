"""A row of the table of figures, and how the peers are run."""

import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Row(NamedTuple):
    work: str
    ours: str
    against: str
    result: str
    target: str = ""
    is_met: bool = True

    def __str__(self):
        result = self.result if self.is_met else f"**{self.result}: missed**"
        return f"| {self.work} | {self.ours} | {self.against} | {result} | {self.target} |"


def lasting(time_s):
    size, unit = next((size, unit) for size, unit in UNITS if time_s >= size or unit == "ns")
    return f"{time_s / size:.3g} {unit}"


def faster(work, ours_s, peer, theirs_s, target=None):
    ratio = theirs_s / ours_s
    result = f"{ratio:.3g} times as fast" if ratio < 1000 else f"{ratio:,.0f} times as fast"
    aim = ("", True) if target is None else (f"{target:g}", ratio >= target)
    return Row(work, lasting(ours_s), f"{peer}: {lasting(theirs_s)}", result, *aim)


def in_each(compare, work, ours_s, peer, theirs_s, target):
    """Rows for a short job and for a long one. A peer that was timed only once serves for both."""
    yield compare(work, ours_s[0], peer, theirs_s[0], target)
    if len(ours_s) > 1:
        yield compare("In a long job", ours_s[1], "The same", theirs_s[-1], target)


def unmeasured(work, why):
    return Row(work, "", why, "Not measured", is_met=False)


def within(work, ours_s, peer, theirs_s, target=None):
    ratio = ours_s / theirs_s
    aim = ("", True) if target is None else (f"At most {target:g}", ratio <= target)
    return Row(
        work, lasting(ours_s), f"{peer}: {lasting(theirs_s)}", f"{ratio:.3g} times as long", *aim
    )


def from_peer(script, *words):
    """The JSON that it prints last, in the peers' own environment."""
    command = [os.environ["RIGLOOP_PEERS_PYTHON"], HERE / "peers" / f"{script}.py", *words]
    printed = subprocess.check_output(command, env=os.environ | ONE_THREAD, text=True)
    return json.loads(printed.splitlines()[-1])


UNITS = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
