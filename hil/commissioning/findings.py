"""What a check of a rig has to say."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """A problem must be mended before the rig is used. A doubt is what the check cannot tell."""

    kind: Literal["problem", "doubt", "advice"]
    topic: Literal["link", "rate", "range", "resolution", "noise", "sign", "scale", "delay"]
    text: str


def rig_file_line(signal: str, setting: str) -> str:
    return f"in the rig file, under [signals], give {signal} = {{ {setting} }}"
