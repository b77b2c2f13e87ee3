"""Workers on this machine. Each is a process, so a crash or a kill costs only its own run."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType
from typing import Any

from .job import Files, Job, Outcome, perform

ATTEMPTS = 3  # of a run whose workers die


class Local:
    """A death breaks a whole pool, so each worker has its own, and a thread that waits for it."""

    def __init__(self, workers: int, files: Files) -> None:
        self._files, self._threads = files, ThreadPoolExecutor(workers)
        self._workers: dict[int, _Worker] = {}  # by thread
        self._lock, self._is_closed = threading.Lock(), False

    def submit(self, job: Job, on_done: Callable[[Outcome], None]) -> None:
        self._threads.submit(lambda: on_done(self._perform(job)))

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for worker in self._workers.values():
                worker.end()
        self._threads.shutdown(cancel_futures=True)

    def _perform(self, job: Job) -> Outcome:
        status = 0
        for _ in range(ATTEMPTS):
            try:
                return self._started(job).result()
            except BrokenExecutor:
                with self._lock:
                    status = self._workers.pop(threading.get_ident()).end()
            except Exception as error:  # without an outcome, the sweep would wait for ever
                return Outcome(None, error=f"cannot start a worker: {error}")
        cause = f"signal {-status}" if status < 0 else f"exit status {status}"
        return Outcome(None, error=f"its worker died {ATTEMPTS} times, last with {cause}")

    def _started(self, job: Job) -> Future[Outcome]:
        with self._lock:
            if self._is_closed:
                raise OSError("the sweep has stopped")
            if (thread := threading.get_ident()) not in self._workers:
                self._workers[thread] = _Worker()
            return self._workers[thread].pool.submit(perform, job, self._files)


class _Worker(SpawnContext):
    """A pool of one. As the pool's context, it learns which process that is."""

    def __init__(self) -> None:
        self.pool = ProcessPoolExecutor(1, self)
        if os.name == "posix":  # the process inherits this: Ctrl-C is for the sweep alone
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        # A spawned process reruns the main module, and a user's script need not guard against it.
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            self.pool.submit(_prepare)
        finally:
            sys.modules["__main__"] = main

    def Process(self, **keys: Any) -> SpawnProcess:  # noqa: N802 # pyright: ignore
        self._process = SpawnProcess(**keys)
        return self._process

    def end(self) -> int:
        """Its exit status, or minus the signal that ended it."""
        self._process.kill()
        self.pool.shutdown()
        return self._process.exitcode or 0


def _prepare() -> None:
    def end_with_the_sweep() -> None:
        if sweep := multiprocessing.parent_process():
            sweep.join()
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # a plant may print
    threading.Thread(target=end_with_the_sweep, daemon=True).start()
