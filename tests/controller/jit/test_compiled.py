import copy
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from scipy import stats

from rigloop.controller.jit import (
    Bytes,
    FloatTable,
    Random,
    Shorts,
    Struct,
    below,
    compiled,
    kernel,
    normal,
    reseed,
    uniform,
)


class Leaf(Struct):
    weight: float = 1.5
    marks: Shorts


class Tree(Struct):
    leaves: Sequence[Leaf]
    top: Leaf
    grid: FloatTable
    visits: int = 0


@kernel
def _visit(memory: Bytes) -> float:
    tree = Tree.at(memory)
    total = tree.grid[1, 0] + tree.top.weight
    for leaf in tree.leaves:
        total += leaf.weight * leaf.marks.sum()
        leaf.weight += 1
    tree.visits += 1
    return total


def test_python_and_kernels_see_the_same_fields():
    leaves = [Leaf(marks=[1, 2, 3]), Leaf(marks=[]), Leaf(marks=[10], weight=2)]
    tree = Tree(leaves=leaves, top=leaves[0], grid=[[1, 2, 3], [100, 5, 6]])
    before = copy.copy(tree)
    assert _visit(tree.memory) == 100 + 1.5 + 9 + 20
    assert [leaf.weight for leaf in tree.leaves] == [2.5, 2.5, 3]
    assert (tree.visits, before.visits, leaves[0].weight) == (1, 0, 1.5)
    assert tree.grid.tolist() == [[1, 2, 3], [100, 5, 6]]


@kernel
def _mark(memory: Bytes) -> None:
    Leaf.at(memory).marks[0] = 7


def test_a_store_that_the_kernel_never_reads_is_kept():
    leaf = Leaf(marks=[0])
    _mark(leaf.memory)
    assert leaf.marks[0] == 7


def test_a_missing_or_unknown_field_is_refused():
    with pytest.raises(TypeError, match=r"mark.*marks"):
        Leaf(mark=[1])


def test_the_generator_is_splitmix64():
    # Its first outputs from the state 1234567, as published with the reference implementation.
    words, random = [6457827717110365317, 3203168211198807973], Random(state=1234567)
    assert [uniform(random) for _ in words] == [word % 2**53 / 2**53 for word in words]


def test_draws_have_their_distributions_across_streams():
    random, draws = Random(), []
    for stream in range(3000):
        reseed(random, 7, stream)
        draws.append((uniform(random), normal(random), below(random, 5)))
    flat, bell, dice = np.array(draws).T
    assert stats.kstest(flat, "uniform").pvalue > 0.01
    assert stats.kstest(bell, "norm").pvalue > 0.01
    assert stats.chisquare(np.bincount(dice.astype(int), minlength=5)).pvalue > 0.01


def test_a_first_call_succeeds_though_another_thread_compiles_the_kernel_meanwhile():
    @kernel
    def doubled(value: float) -> float:
        return 2 * value

    class Waiting(event.Listener):
        def on_start(self, _):
            is_waiting.set()

        def on_end(self, _):
            pass

    is_waiting = threading.Event()
    with (
        ThreadPoolExecutor(1) as pool,
        global_compiler_lock,
        event.install_listener("numba:compiler_lock", Waiting()),
    ):
        call = pool.submit(doubled, 1.5)
        assert is_waiting.wait(60)
        compiled(doubled)
    assert call.result() == 3
