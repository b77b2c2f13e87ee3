import numpy as np

from rigloop.hil import Pty, Serial, play, run
from rigloop.sim import load_task, simulate


def test_over_a_link_the_radar_gives_the_simulations_pulses_for_one_object_after_another(
    radar, background
):
    pty, seen, options = Pty(), [], {"duration_s": 50, "lock_step": True, "timeout_s": 10}
    playing = background(play, load_task("radar"), pty, seed=3, episode=8, **options)
    assert run(radar, Serial(pty.port), arm=True, on_exchange=seen.append, **options).ok
    seen = [exchange for exchange in seen if not exchange.waiting_for]
    assert (playing.result().ok, playing.result().steps, len(seen)) == (True, 1000, 1000)
    traces = [simulate(radar, seed=3, episode=episode) for episode in (8, 9, 10)]
    signals = np.concatenate([trace.signals for trace in traces])
    commands = np.concatenate([trace.commands for trace in traces])
    assert np.array_equal([exchange.signals for exchange in seen], signals[:1000])
    assert np.array_equal([exchange.command for exchange in seen], commands[:1000])
