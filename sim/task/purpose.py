"""What a task's episodes are run for."""

from enum import IntEnum


class Purpose(IntEnum):
    """Each purpose has episodes of its own, whatever the seeds, so evaluation is always fresh."""

    TRAINING = 0
    CHECKING = 1
    EVALUATION = 2
    RANKING = 3
    DESIGN = 4  # of the baseline, and pilot episodes
