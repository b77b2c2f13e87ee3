"""A checkpoint of a simulation belongs to its plant's files as they were."""

import zipfile
from pathlib import Path

import pytest

from rigloop import hil
from rigloop.controller import InputError
from rigloop.sim import load_task, train
from tests.helpers import edited, rigloop, rigloop_json
from tests.hil.plants import playing
from tests.own_plants import SPRING, copy_example, write_spring
from tests.sim.plants.test_fmu import build

HELPER = """from pathlib import Path
DAMPING = float(Path(__file__).with_name("damping.txt").read_text())
"""


def edit(path, *replacements):
    path.write_text(edited(path.read_text(), *replacements))


def briefly(task, **options):
    return train(task, output="p.policy", max_episodes=1, **options)


@pytest.fixture
def spring_file(tmp_path):
    (folder := tmp_path / "first").mkdir()
    (folder / "helper.py").write_text(HELPER)
    (folder / "damping.txt").write_text("0.3\n")
    source = "from helper import DAMPING\n" + edited(SPRING, "0.3", "DAMPING")
    return write_spring(folder, source, "max_cost = 0.06", "max_cost = 1e-9")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("spring.py", "4.0", "5.0"),
        ("helper.py", "= float", "= 2 * float"),
        ("damping.txt", "3", "4"),
    ],
)
def test_an_edit_to_a_python_plant_is_noticed(name, old, new, spring_file):
    task = load_task(spring_file)
    edit(spring_file.with_name(name), old, new)  # the loaded task is still the old one
    saved = briefly(task).checkpoint
    with pytest.raises(InputError, match=f"changed since it was made: {name};"):
        briefly(load_task(spring_file), resume=saved)
    edit(spring_file.with_name(name), new, old)
    assert briefly(load_task(spring_file), resume=saved).checkpoint


def test_a_move_other_line_endings_and_a_file_no_longer_read_are_no_edit(spring_file, tmp_path):
    helper = spring_file.with_name("helper.py")
    spring_file.with_name("old.txt").write_text("0.1")
    helper.write_text(edited(HELPER, "damping.txt", "old.txt"))
    load_task(spring_file)
    helper.write_text(HELPER)
    saved = briefly(load_task(spring_file)).checkpoint
    moved = spring_file.parent.rename(tmp_path / "second")
    for path in moved.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert briefly(load_task(moved / "spring.toml"), resume=saved).checkpoint


def test_a_checkpoint_of_a_rig_does_not_depend_on_the_plants_code(spring_file):
    def learn(**options):
        with playing("--lock-step", path=spring_file) as port:
            link = {"arm": True, "auto_rearm": True, "lock_step": True, "timeout_s": 60}
            task, options = load_task(spring_file), options | {"output": "p.policy"}
            return hil.train(task, hil.Serial(port), "model", max_episodes=1, **link, **options)

    saved = learn().checkpoint
    edit(spring_file.with_name("spring.py"), "4.0", "5.0")
    assert learn(resume=saved).episodes == 2


def test_another_fmu_is_noticed(tmp_path):
    build(copy_example("fmu", tmp_path))
    saved = briefly(load_task(tmp_path / "motor.toml")).checkpoint
    with zipfile.ZipFile(tmp_path / "Motor.fmu", "a") as fmu:
        fmu.writestr("resources/gains.txt", "2")
    with pytest.raises(InputError, match=r"changed since it was made: Motor\.fmu;"):
        briefly(load_task(tmp_path / "motor.toml"), resume=saved)


def test_an_edit_to_an_environment_is_noticed():
    copy_example("own_environment", Path())
    words = "train", "gym:parking:Parking-v0", "--max-episodes", 1
    saved = rigloop_json(*words, status=1)["checkpoint"]
    assert rigloop_json(*words, "--resume", saved, status=1)["checkpoint"] != saved
    edit(Path("parking.py"), "self.speed += self.dt * action", "self.speed += 0.2 * action")
    done = rigloop(*words, "--resume", saved)
    assert done.returncode == 2
    assert "changed since it was made: parking.py;" in done.stderr
