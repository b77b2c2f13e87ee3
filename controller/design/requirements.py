"""What is asked of every policy by default: margins, no offset under a load, a quiet command."""

from typing import NamedTuple

from ..interface import Cost, Interface, Term

# A loop should have settled by this last part of each hold of its references, or of its episode.
SETTLED_FRACTION = 0.2
START_UP_FRACTION = 0.25  # of the first hold: then a start-up is over, and a load arrives
MAX_STEADY_ERROR = 0.05  # of the cost's scale: the mean size of a settled error
MAX_CHATTER = 0.01  # of its span: what a settled command moves in a step, as RMS
# A loop rings if a settled error has this range, in the cost's scale, or a command this chatter.
RINGING_ERROR, RINGING_CHATTER = 0.3, 0.1
MAX_RINGING = 0.05  # of the episodes


class Drive(NamedTuple):
    """How every command's drive differs from the task's, in a test of the margins."""

    gain: float = 1.0
    lateness: float = 0.0  # the extra delay, over the task's
    load: float = 0.0  # added to what acts, over the command's span

    def delay(self, nominal: float) -> int:
        """A late one has at least a sample more."""
        return int(nominal) + max(int(nominal * self.lateness), int(self.lateness > 0))


AS_BUILT = Drive()
WEAK, STRONG, LATE, LOADED = Drive(gain=0.7), Drive(gain=2.0), Drive(lateness=0.5), Drive(load=0.02)


def settling_terms(interface: Interface, cost: Cost) -> list[Term]:
    """The errors that should come to zero: those from a set point. Without any, the cost's first
    terms on signals, one for each command, since the commands may be unable to null more."""
    terms = cost.error_terms(interface)
    return [term for term in terms if term.minus] or terms[: len(interface.commands)]
