"""Rendering C from templates, with numbers that stay exact and text that stays text."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def _quoted(text: str) -> str:
    """Printable ASCII that cannot end or open a comment, form a trigraph, or join two lines."""
    return re.sub(
        r"(?<=\*)/|(?<=/)\*|(?<=\?)\?|\x7f", lambda found: f" {found[0]}", json.dumps(text)
    )


def _float32(value: float) -> str:
    """The shortest literal that a compiler reads as this float32."""
    return f"{np.float32(value)!s}f"


def _number(value: float) -> str:
    return f"{value:.9g}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        quoted=_quoted,
        float32=_float32,
        number=_number,
        interval=lambda ends: " to ".join(map(_number, ends)),
        in_unit=lambda unit: f" in {_quoted(unit)}" if unit else "",
    )
    return environment
