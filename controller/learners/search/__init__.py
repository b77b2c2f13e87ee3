"""Policy search by the cross-entropy method: for whole tables, or for corrections to a policy."""

from ...interface import Interface
from ...policy import Policy
from ...policy.blocks import Linear
from .._base import Brief, Improvement
from .cross_entropy import CrossEntropy
from .residual import ResidualSearch
from .settings import SearchSettings
from .tables import Tables


class Search(CrossEntropy):
    needs_inputs = True

    def __init__(self, brief: Brief, settings: SearchSettings) -> None:
        super().__init__(brief, settings, Tables(brief, settings))

    @classmethod
    def improvement(
        cls, interface: Interface, settings: SearchSettings, teacher: Policy | None
    ) -> Improvement | None:
        is_wanted = settings.corrections
        if is_wanted is None:
            has_levels = any(command.levels for command in interface.commands)
            suits_tables = interface.inputs and not (teacher and _has_a_filter(teacher))
            is_wanted = not (suits_tables or has_levels or settings.keys_of_tables)
        return Improvement(ResidualSearch, bool(settings.corrections)) if is_wanted else None


def _has_a_filter(policy: Policy) -> bool:
    """Whether a linear block's output depends on a state. Tables imitate that poorly."""
    linear = (block for block in policy.blocks if isinstance(block, Linear))
    return any(any(row.gains[: len(it.changes)]) for it in linear for row in it.outputs.values())


LEARNER = Search
