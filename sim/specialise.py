"""The episode loop, compiled once more for the very sizes and constants of a long job.

The usual loop reads every count, offset and setting from memory, so that one cached copy serves all
tasks. Here the same source gets those as constants, which the compiler folds and unrolls. The
arithmetic is untouched, so the results are the same.
"""

from typing import Any

STEPS_WORTH_COMPILING = 30_000_000  # they take about as long as it does
_STEPS_WORTH_A_LOOK = 200_000  # at the layout, and for a loop that an earlier run has cached
_MAX_BYTES = 2**21  # the constants go into the compiled code
_MAX_KINDS = 64

# `_for_one_kind` is compiled with these replaced.
_LOOP: Any = None
_OBSERVE: Any = None
_ACT: Any = None
_AGENT_LAYOUT: Any = None
_RULES_LAYOUT: Any = None
