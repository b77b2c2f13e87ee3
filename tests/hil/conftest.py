from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.hil.wires import Wire


@pytest.fixture
def wire(background):
    """It is closed first, which ends a run that a failed test has left behind."""
    with closing(Wire()) as opened:
        yield opened


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit
