"""Policy search by the cross-entropy method: for whole tables, or for corrections to a policy."""

from ...interface import Interface
from .._base import Brief, Improvement
from .cross_entropy import CrossEntropy
from .residual import ResidualSearch, has_a_filter
from .settings import SearchSettings
from .tables import BitTables, Tables


class Search(CrossEntropy):
    needs_inputs = True

    def __init__(self, brief: Brief, settings: SearchSettings) -> None:
        space = BitTables if settings.switch_inputs else Tables
        super().__init__(brief, settings, space(brief, settings))

    @classmethod
    def improvement(cls, interface: Interface, settings: SearchSettings) -> Improvement | None:
        if settings.corrections:
            return Improvement(ResidualSearch, True, lambda _: True)
        has_levels = any(command.levels for command in interface.commands)
        if settings.corrections is False or has_levels or settings.keys_of_tables:
            return None
        return Improvement(  # tables imitate a filter poorly
            ResidualSearch, False, lambda policy: not interface.inputs or has_a_filter(policy)
        )


LEARNER = Search
