from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.hil.wires import Wire


@pytest.fixture
def wire():
    with closing(Wire()) as opened:
        yield opened


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit
