import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest

from rigloop.controller import Edges, History, InputError, Policy, Table
from tests.helpers import allocating_under
from tests.random_policies import random_policy


def rewritten(source, path, change):
    with zipfile.ZipFile(source) as old:
        members = {name: old.read(name) for name in old.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest, members)
    with zipfile.ZipFile(path, "w") as new:
        for name, contents in (members | {"manifest.json": json.dumps(manifest)}).items():
            new.writestr(name, contents)
    return path


@pytest.mark.parametrize("seed", range(9))
def test_a_policy_comes_back_the_same_and_saves_to_the_same_bytes(seed, tmp_path):
    policy = random_policy(seed)
    policy.save(tmp_path / "a")
    loaded = Policy.load(tmp_path / "a")
    loaded.save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert np.array_equal(loaded.program().memory, policy.program().memory)
    assert pickle.loads(pickle.dumps(policy)).fingerprint == policy.fingerprint


def test_the_fingerprint_changes_with_one_count(pendulum):
    values = pendulum.tables[0].values.copy()
    values[3, 3] += 1
    changed = Policy(pendulum.interface, [pendulum.tables[0].holding(values)], pendulum.head)
    same = Policy(pendulum.interface, pendulum.tables, pendulum.head)
    assert changed.fingerprint != pendulum.fingerprint == same.fingerprint


def trials_for(policy, rows=4):
    trials = np.ones((rows, 2 + 2 * len(policy.interface.signals)), np.float32)
    trials[0, 0], trials[0, -1] = 0, np.nan
    return trials


def test_trials_are_kept_but_have_no_part_in_the_fingerprint(pendulum):
    trials = trials_for(pendulum, 20_000)
    policy = pendulum.with_record(history=History(trials=trials)).with_record(pendulum.origin)
    for kept in Policy.load(io.BytesIO(policy.to_bytes())), pickle.loads(pickle.dumps(policy)):
        assert np.array_equal(kept.history.trials, trials, equal_nan=True)
        assert kept.fingerprint == pendulum.fingerprint


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda trials: trials[:, 1:], "rows of"),
        (lambda trials: trials[0], "rows of"),
        (lambda trials: trials.astype(float), "float32"),
        (lambda trials: trials.repeat(5001, axis=0), "at most 20,000"),
        (lambda trials: trials[:, ::-1], "not finite"),
        (lambda trials: trials[::-1], "rise from 0"),
        (lambda trials: trials - 1, "rise from 0"),
        (lambda trials: trials / 2, "whole"),
    ],
)
def test_wrong_trials_are_refused(pendulum, pendulum_file, change, message):
    member = io.BytesIO()
    np.save(member, change(trials_for(pendulum)))
    wrong = {"trials.npy": member.getvalue()}
    with pytest.raises(InputError, match=f"damaged: its trials.*{message}"):
        Policy.load(rewritten(pendulum_file, "wrong", lambda _, members: members.update(wrong)))


def test_a_file_cut_off_anywhere_is_refused(pendulum_file, tmp_path):
    whole = pendulum_file.read_bytes()
    for length in range(0, len(whole), 37):
        (tmp_path / "cut").write_bytes(whole[:length])
        with pytest.raises(InputError, match="cut off"):
            Policy.load(tmp_path / "cut")


def test_a_flipped_bit_is_refused_or_harmless(pendulum, pendulum_file, tmp_path):
    whole, refused = pendulum_file.read_bytes(), 0
    for place in range(0, len(whole), 5):
        damaged = bytearray(whole)
        damaged[place] ^= 4
        (tmp_path / "flipped").write_bytes(damaged)
        try:
            assert Policy.load(tmp_path / "flipped").fingerprint == pendulum.fingerprint
        except InputError:
            refused += 1
    assert refused > len(whole) / 10


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, _: m.update(version=99), "version 99.*upgrade"),
        (lambda m, _: m.update(format="rigloop checkpoint"), "checkpoint', not a rigloop policy"),
        (lambda m, _: m["tables"][0]["axes"][0].update(size=13), "shape"),
        (lambda m, _: m["tables"][0]["axes"][0].update(input="angel"), "did you mean 'angle'"),
        (lambda m, _: m["head"].update(choices=[1, 2], gain=1), "2 column"),
        (lambda m, _: m.update(tables=7), "part is missing"),
        (lambda _, members: members.pop("table0.npy"), "part is missing"),
    ],
)
def test_a_wrong_manifest_is_refused(pendulum_file, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        Policy.load(rewritten(pendulum_file, tmp_path / "wrong", change))


def test_loading_never_unpickles(pendulum_file, tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    pickled = io.BytesIO()
    np.save(pickled, np.array([Marker()], object))
    change = {"table0.npy": pickled.getvalue()}
    path = rewritten(pendulum_file, tmp_path / "p", lambda _, members: members.update(change))
    with pytest.raises(InputError, match="damaged"):
        Policy.load(path)
    assert not (tmp_path / "ran").exists()


def npy_header(kind, shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": kind, "shape": shape, "fortran_order": False}
    )
    return header.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, _: m.update(head=[{}] * 2_200_000), "manifest of more than 8 MiB"),
        (lambda _, members: members.update(more=bytes(2**26)), "unpacks to more than 64 MiB"),
        (lambda _, members: members.update({f"{n}": b"" for n in range(1024)}), "1024 files"),
        (lambda _, members: members.update({"curve.npy": npy_header("V0", (2**40, 4))}), "damaged"),
        (lambda m, _: m["interface"].update(signals=[0] * 10**5), "signals.#1"),
        (lambda m, _: m["tables"][0].update(axes=[0] * 10**5), "axes.#1"),
        (lambda m, _: m["head"].update(choices=[None] * 10**5), "choices.#1"),
    ],
)
def test_a_file_beyond_a_limit_is_refused_in_little_memory(pendulum_file, change, message):
    path = rewritten(pendulum_file, "large", change)
    with allocating_under(10), pytest.raises(InputError, match=message):
        Policy.load(path)


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_no_more_is_unpacked_than_a_file_states(method):
    with zipfile.ZipFile("false", "w", method) as archive:
        archive.writestr("manifest.json", bytes(30_000_000))
        archive.getinfo("manifest.json").file_size = 1000
    with allocating_under(10), pytest.raises(InputError, match=r"damaged|another method"):
        Policy.load("false")


def test_a_policy_that_would_not_open_is_not_saved(pendulum):
    edges = Edges(input="angle", points=tuple(range(10_000, 14_096)))
    tables = [Table.zeros([edges])] * 256
    Policy(pendulum.interface, tables[:128]).save("large")
    with pytest.raises(InputError, match="fewer tables, edges or knots"):
        Policy(pendulum.interface, tables).save("large")
    assert len(Policy.load("large").tables) == 128


def test_a_failed_write_leaves_the_old_file_and_no_litter(pendulum, tmp_path):
    import resource

    path = tmp_path / "kept.policy"
    path.write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot write"):
            pendulum.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [item.read_text() for item in tmp_path.iterdir()] == ["old"]


def test_saving_through_a_link_keeps_the_link(pendulum, tmp_path):
    (tmp_path / "link").symlink_to("real")
    pendulum.save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert Policy.load(tmp_path / "real").fingerprint == pendulum.fingerprint
