"""Workers on this machine. Each is a process, so a crash or a kill costs only its own run."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from .job import Files, Job, Outcome, perform

ATTEMPTS = 3  # of a run whose workers die
_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Local:
    """A thread tends each worker. Unlike `multiprocessing`, this never reruns a user's script."""

    def __init__(self, workers: int, files: Files) -> None:
        self._files = files
        self._threads, self._own = ThreadPoolExecutor(workers), threading.local()
        self._processes: list[subprocess.Popen[bytes]] = []
        self._lock, self._is_closed = threading.Lock(), False

    def submit(self, job: Job, on_done: Callable[[Outcome], None]) -> None:
        self._threads.submit(lambda: on_done(self._perform(job)))

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for process in self._processes:
                process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            with suppress(OSError), process:  # closes its pipes, and waits
                pass

    def _perform(self, job: Job) -> Outcome:
        cause = ""
        for _ in range(ATTEMPTS):
            try:
                process = self._process()
            except OSError as error:
                return Outcome(None, error=f"cannot start a worker: {error}")
            assert process.stdin
            assert process.stdout
            try:
                pickle.dump((job, self._files), process.stdin)
                process.stdin.flush()
                return pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                status = process.wait()
                cause = f"signal {-status}" if status < 0 else f"exit status {status}"
        return Outcome(None, error=f"its worker died {ATTEMPTS} times, last with {cause}")

    def _process(self) -> subprocess.Popen[bytes]:
        """This thread's, which is replaced if it has died."""
        with self._lock:
            if self._is_closed:
                raise OSError("the sweep has stopped")
            if not hasattr(self._own, "process") or self._own.process.poll() is not None:
                self._own.process = subprocess.Popen(
                    [sys.executable, "-c", _SERVE, *sys.path],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    start_new_session=True,  # Ctrl-C is for the sweep, which then ends its workers
                )
                self._processes.append(self._own.process)
            return self._own.process


def serve() -> None:
    """Be a worker: jobs in, outcomes out. It ends at once when the sweep does, even by a kill."""
    outcomes, jobs = os.fdopen(os.dup(1), "wb"), queue.SimpleQueue()
    os.dup2(2, 1)  # a plant may print

    def listen() -> None:
        try:
            with os.fdopen(0, "rb") as source:
                while True:
                    jobs.put(pickle.load(source))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        pickle.dump(perform(*jobs.get()), outcomes)
        outcomes.flush()
