"""Policy search by the cross-entropy method: for whole tables, or for corrections to a policy."""

from ...interface import Interface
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
        is_wanted = settings.corrections
        if is_wanted is None:
            has_levels = any(command.levels for command in interface.commands)
            is_wanted = not (interface.inputs or has_levels or settings.keys_of_tables)
        return Improvement(ResidualSearch, bool(settings.corrections)) if is_wanted else None


LEARNER = Search
