import numpy as np
import pytest

from rigloop.controller import Cells, Edges, InputError, Policy, Table
from rigloop.firmware_export import export, verify
from rigloop.firmware_export.probes import make_probes
from tests.random_policies import random_policy


@pytest.mark.parametrize("name", ["pendulum", "cruise"])
def test_learned_policies_match_in_every_cell(name, request):
    result = verify(request.getfixturevalue(name))
    assert (result.mismatches, result.coverage) == (0, 1)


@pytest.mark.parametrize("seed", range(24))
def test_random_policies_match_with_no_undefined_behaviour(seed, monkeypatch):
    monkeypatch.setenv("CC", "gcc -fsanitize=undefined,float-cast-overflow -fno-sanitize-recover")
    assert verify(random_policy(seed)).mismatches == 0


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("pendulum", "n0, 2086,", "n0, 2087,"),  # every edge, by one count
        ("pendulum", "273066.7f", "273066.72f"),  # the quantiser, by one bit
        ("pendulum", "value <= high", "value < high"),  # the limit itself
        ("pendulum", "p_within(signals[1], -3.4028235e+38f, 3.4028235e+38f)", "1"),  # infinity
        ("pendulum", "if (!state->running) return 0;", ""),  # the latch
        ("pendulum", "state->running = 1;", "state->running |= state->running >> 1;"),  # reset
        ("pendulum", "= {\n    1,", "= {\n    -1,"),  # a cell that no episode visits
        ("cruise", "n0 - n1,", "n0 - n1 + 1,"),  # a derived input, by one count
    ],
)
def test_a_planted_error_is_caught(name, old, new, request, tmp_path):
    policy, header = request.getfixturevalue(name), tmp_path / "p.h"
    export(policy, header)
    assert old in header.read_text()
    header.write_text(header.read_text().replace(old, new))
    result = verify(policy, header=header)
    assert result.mismatches > 0
    assert "Python gives" in result.first_mismatch


def test_probes_hold_the_two_floats_between_which_each_decision_changes(pendulum):
    table = Table.zeros([Cells.over(pendulum.interface, "angle", 12)]).holding([-1, 1] * 6)
    policy = Policy(pendulum.interface, [table], pendulum.head)
    angles = np.unique(make_probes(policy)[:, 1])
    angles = angles[np.abs(angles) < 0.052]
    changes = np.flatnonzero(np.diff([policy.step([angle, 0]) for angle in angles]))
    assert len(changes) == 11
    assert (np.nextafter(angles[changes], np.float32(1)) == angles[changes + 1]).all()


def test_cells_beyond_the_limits_are_reported_as_not_exercised(pendulum):
    table = Table.zeros([Edges.at(pendulum.interface, "angle", [-0.055, 0, 0.055])])
    result = verify(Policy(pendulum.interface, [table], pendulum.head))
    assert (result.cells, result.cells_exercised) == (4, 2)


def test_a_missing_compiler_or_a_broken_header_is_named(pendulum, tmp_path, monkeypatch):
    (tmp_path / "p.h").write_text("p_step(not C")
    with pytest.raises(InputError, match="does not compile"):
        verify(pendulum, header=tmp_path / "p.h")
    export(pendulum, tmp_path / "old.h")
    with pytest.raises(InputError, match="must keep the name"):
        verify(pendulum, header=(tmp_path / "old.h").rename(tmp_path / "new.h"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"no C compiler.*apt install gcc"):
        verify(pendulum)
