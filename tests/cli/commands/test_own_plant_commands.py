"""From a user's own plant to a verified header, as the manual has it."""

from pathlib import Path

from rigloop import hil
from rigloop.controller import Policy
from tests.helpers import rigloop, rigloop_json, start_rigloop
from tests.own_plants import SPRING, copy_example, write_spring


def test_a_python_plant_is_learned_played_and_shipped():
    write_spring(Path(), f"print('chatter')\nopen('ran', 'w').close()\n{SPRING}")
    trained = rigloop("train", "spring.toml", "--learner", "model")
    assert "rigloop eval spring.policy --task spring.toml" in trained.stdout
    words = ("eval", "spring.policy", "--task", "spring.toml", "--report", "spring.html")
    assert rigloop_json(*words)["goals"][0]["met"]
    assert "mass_kg" in Path("spring.html").read_text()

    with start_rigloop("plant", "spring.toml", "--pty", "--lock-step") as rig:
        port = next(word for line in rig.stderr for word in line.split() if "/dev/" in word)
        serial = hil.Serial(port.rstrip(","))
        report = hil.run(
            Policy.load("spring.policy"), serial, arm=True, lock_step=True, duration_s=5
        )
        rig.terminate()
    assert (report.ok, report.steps) == (True, 100)

    Path("ran").unlink()
    refused = rigloop("eval", "spring.policy")
    assert refused.returncode == 2
    assert "name its task with --task" in refused.stderr
    assert rigloop_json("verify", "spring.policy")["mismatches"] == 0
    assert not Path("ran").exists()


def test_a_users_environment_is_learned_reported_and_shipped():
    copy_example("own_environment", Path())
    assert rigloop("new", "gym:parking:Parking-v0", "parking.toml").returncode == 0
    with Path("parking.toml").open("a") as file:
        file.write("\n[learners.batch]\nsteps = 60_000\n")
    assert rigloop_json("train", "parking.toml")["learned"]
    words = ("parking.policy", "--task", "gym:parking:Parking-v0", "--episodes", 100)
    result = rigloop_json("eval", *words, "--report", "parking.html")
    assert result["mean_cost"] < 16
    assert result["tallies"] == {"steps": 60, "terminated": 0}
    assert rigloop_json("verify", "parking.policy")["mismatches"] == 0
