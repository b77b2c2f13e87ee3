"""What one run is asked to do. Each part's `rows` takes it."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from .jobs import LONG_S, SHORT_S


class Bench(NamedTuple):
    folder: Path  # for scratch files
    tasks: list[str]  # to set against scalar C
    is_quick: bool

    @property
    def lengths_s(self):
        return [SHORT_S] if self.is_quick else [SHORT_S, LONG_S]

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))
