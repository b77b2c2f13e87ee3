import shutil

import pytest

from rigloop.sim.baselines import designs_folder


@pytest.fixture(autouse=True)
def _no_baseline_is_tuned_already():
    """So that the times include the tuning, as a user's first run does."""
    shutil.rmtree(designs_folder(), ignore_errors=True)
