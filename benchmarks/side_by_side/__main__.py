"""With no argument, it measures every part and rewrites the table. Name parts to try only those."""

import importlib
import os
import re
import sys
import tempfile
from pathlib import Path

from .table import ROOT

PARTS = ("learning", "stepping", "plain_c", "commands", "growth")
HEADING = "| Work | rigloop | Against | Result | Target |\n|---|---|---|---|---|\n"

rows = []
with tempfile.TemporaryDirectory() as scratch:
    os.environ["NUMBA_CACHE_DIR"] = scratch  # so that no earlier run has tailored a loop
    for part in sys.argv[1:] or PARTS:
        for row in importlib.import_module(f"{__package__}.{part}").rows(Path(scratch)):
            print(row, flush=True)
            rows.append(row)
if not sys.argv[1:]:
    page, table = ROOT / "docs/speed.md", HEADING + "".join(f"{row}\n" for row in rows)
    page.write_text(re.sub(r"(?m)^\| Work \|.*\n(\|.*\n)*", lambda _: table, page.read_text()))
sys.exit(not all(row.is_met for row in rows))
