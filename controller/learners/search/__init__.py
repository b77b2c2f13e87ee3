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
    def improvement(cls, interface: Interface, settings: SearchSettings) -> Improvement | None:
        if settings.corrections:
            return Improvement(ResidualSearch, True, lambda _: True)
        has_levels = any(command.levels for command in interface.commands)
        if settings.corrections is False or has_levels or settings.keys_of_tables:
            return None
        return Improvement(
            ResidualSearch, False, lambda policy: not interface.inputs or _has_a_filter(policy)
        )


def _has_a_filter(policy: Policy) -> bool:
    """Whether a linear block's output depends on a state. Tables imitate that poorly."""
    linear = (block for block in policy.blocks if isinstance(block, Linear))
    return any(any(row.gains[: len(it.changes)]) for it in linear for row in it.outputs.values())


LEARNER = Search
