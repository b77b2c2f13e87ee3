"""Filling a page's template. Each page carries plotly.js, so that it works offline."""

from pathlib import Path
from typing import Any

import jinja2

from ..console import amount, counted


def render(template: str, **context: Any) -> str:
    from plotly.offline import get_plotlyjs  # an animation alone needs no plotly

    return fill(template, plotly_js=get_plotlyjs(), **context)


def fill(template: str, **context: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(counted=counted, amount=amount)
    return environment.get_template(template).render(context)
