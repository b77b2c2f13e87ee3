"""Seeded random policies that between them use every part of the policy form."""

import numpy as np

from rigloop.controller import (
    Cells,
    Command,
    Curve,
    Edges,
    Hashing,
    Head,
    Input,
    Interface,
    Knots,
    Policy,
    Signal,
    Table,
)


def random_interface(rng):
    if rng.random() < 0.4:
        bounds = {"levels": (-2.0, -0.1, 0.0, 0.7, 3.0)}
    else:
        scale = float(rng.choice([0.001, 1, 1e5]))
        slew = scale * rng.uniform(1, 100) if rng.random() < 0.5 else None
        bounds = {"range": (-scale * rng.uniform(0, 3), scale * 3), "slew_per_s": slew}
    return Interface(
        period_s=0.02,
        signals=[
            Signal(name="a", range=(-1.3, 2.1), limits=(-1.2, 2.0)),
            Signal(name="b", range=(-1.3, 2.1)),
            Signal(name="variance", range=(1e-6, 10 ** rng.uniform(-5, 9)), scale="log"),
            Signal(name="budget", range=(0, 8), limits=(0.001, 7.9)),
        ],
        inputs=[
            Input(name="gap", kind="difference", of=("a", "b"), range=(-2, 2)),
            Input(name="speed", kind="rate", of="gap", range=(-50, 50)),
            Input(name="growth", kind="rate", of="variance", range=(-20, 20)),
            Input(name="area", kind="sum", of="gap", range=(-0.1, 0.2)),
            Input(name="total", kind="sum", of="b", range=(-0.01, 0.01)),
            Input(name="step", kind="step_count", range=(0, 40)),
            Input(name="last", kind="last_command"),
            Input(name="earlier", kind="previous", of="last"),
        ],
        command=Command(name="u", safe=0, below="budget" if rng.random() < 0.3 else None, **bounds),
    )


def random_axis(rng, interface, name, kinds):
    kind, size = rng.choice(kinds), int(rng.integers(2, 7))
    if kind == "cells":
        axis = Cells.over(interface, name, size)
        return axis.shifted(rng.random()) if rng.random() < 0.5 else axis
    low, high = map(interface.scales[name].nearest, interface.span(name))
    points = tuple(sorted(rng.choice(np.arange(low, high + 1), size, replace=False).tolist()))
    return (Edges if kind == "edges" else Knots)(input=name, points=points)


def random_policy(seed):
    rng = np.random.default_rng(seed)
    interface = random_interface(rng)
    increment = not interface.command.levels and rng.random() < 0.4
    head = Head(
        increment=bool(increment),
        **[
            {"choices": tuple(rng.integers(-30000, 30000, 4).tolist())},
            {"gain": int(rng.choice([1, 3, 200]))},
            {"curve": Curve(points=(-32767, -100, 3, 32767), values=(32767, -32767, 0, 9000))},
        ][seed % 3],
    )
    tables = []
    for _ in range(rng.integers(1, 5)):
        hashed = rng.random() < 0.3
        kinds = ["cells", "edges"] if hashed else ["cells", "edges", "knots", "knots"]
        names = rng.choice(interface.names, rng.integers(1, 4), replace=False).tolist()
        axes = [random_axis(rng, interface, name, kinds) for name in names]
        hashing = Hashing(slots=int(rng.integers(1, 50)), seed=seed + 1) if hashed else None
        table = Table.zeros(axes, head.columns, hashing)
        size = rng.choice([2, 127, 32767]) if head.gain == 1 else 32767 // head.gain
        tables.append(table.holding(rng.integers(-size, size + 1, table.values.shape)))
    return Policy(interface, tables, head)


def awkward_axis(rng, name, kinds):
    """In counts: from one cell to hundreds, as narrow or wide as can be, or out of reach."""
    kind, size = rng.choice(kinds), int(rng.choice([1, 2, 3, 9, 10, 11, 40, 300]))
    if kind == "cells":
        width = int(min(2 ** rng.uniform(0, 17) / rng.choice([1, size]) + 1, 65535))
        start = int(np.clip(rng.integers(-32767, 32768) - width * size // 2, -131068, 131068))
        return Cells(input=name, start=start, width=width, size=size)
    reach = rng.choice([size + 2, 1000, 32767])
    points = set(rng.integers(-reach, reach + 1, size + 1).tolist()) | {-reach, int(reach)}
    return (Edges if kind == "edges" else Knots)(input=name, points=tuple(map(int, sorted(points))))


def awkward_policy(seed):
    """Its axes and values are at the ends of their types, where C's widths matter."""
    rng = np.random.default_rng([seed, 1])
    interface = random_interface(rng)
    head = [Head(), Head(choices=(-32767, 5, 32767)), Head(gain=7)][seed % 3]
    tables = []
    while len(tables) < 1 + seed % 4:
        hashed = rng.random() < 0.2
        kinds = ["cells", "edges"] if hashed else ["cells", "cells", "edges", "knots", "knots"]
        names = rng.choice(interface.names, rng.choice([1, 1, 2]), replace=False).tolist()
        axes = [awkward_axis(rng, name, kinds) for name in names]
        hashing = Hashing(slots=int(rng.choice([1, 256, 257])), seed=2**32 - 1) if hashed else None
        table = Table.zeros(axes, head.columns, hashing)
        low, high = [(-128, 127), (0, 255), (-32767, 32767), (20000, 32767)][rng.integers(4)]
        values = rng.integers(low, high + 1, table.values.shape)
        if table.values.size <= 1000:  # so that it fits an ATmega328P
            tables.append(table.holding(np.where(rng.random(values.shape) < 0.3, low, values)))
    return Policy(interface, tables, head)


def large_policy(interface, cells):
    """One table of 16-bit values over the first two signals, with so many cells for each."""
    table = Table.zeros([Cells.over(interface, name, cells) for name in interface.names[:2]])
    values = np.random.default_rng(0).integers(-30000, 30001, table.values.shape)
    return Policy(interface, [table.holding(values)])
