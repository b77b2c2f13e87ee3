"""`eval` of each task's LQG, against the same loop in scalar C."""

from pathlib import Path

from .jobs import SHORT_S, measuring, step_times_s
from .processor import avx2_rows
from .scalar_c import ScalarC, UnprintableError
from .table import faster, in_each, unmeasured


def rows(bench):
    for name in bench.tasks:
        work = f"A step of `eval` on `{Path(name).stem}`"
        try:
            rival = ScalarC(name, bench.new_folder())
            baseline = rival.task.baseline
            rival.build(baseline.policy)
        except UnprintableError as error:
            yield unmeasured(work, f"No C for `{error}`")
            continue
        theirs_s = step_times_s(rival.job, [SHORT_S])
        ours_s = step_times_s(measuring(rival.task.simulator(0), baseline.agent), bench.lengths_s)
        yield from in_each(faster, work, ours_s, "Scalar C", theirs_s, 4)
        yield from avx2_rows(bench, name, baseline.policy, "The same", theirs_s[0])
