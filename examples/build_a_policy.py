"""Write a controller as tables yourself, and get the same limits, file and C as a learned one."""

from rigloop.controller import Command, Input, Interface, Knots, Policy, Signal, Table
from rigloop.firmware_export import verify

interface = Interface(
    period_s=1.0,
    signals=(
        Signal(name="temperature", unit="degC", range=(0, 150), limits=(5, 120)),
        Signal(name="target", unit="degC", range=(0, 150)),
    ),
    inputs=(
        Input(name="error", kind="difference", of=("target", "temperature"), range=(-10, 10)),
        Input(name="error_area", kind="sum", of=("error",), range=(0, 500)),
    ),
    command=Command(name="heater", range=(0, 1), safe=0, slew_per_s=0.25),
)


def gain_table(name, gain):
    """command += gain * input, over the input's range."""
    ends = interface.span(name)
    counts = [round(interface.command.counts.position(gain * end)) for end in ends]
    return Table.zeros([Knots.at(interface, name, ends)]).holding(counts)


thermostat = Policy(interface, [gain_table("error", 0.1), gain_table("error_area", 0.002)])
print("5 degrees cold:", [round(thermostat.step([55, 60]), 3) for _ in range(4)])
print("mismatches in C:", verify(thermostat).mismatches)
