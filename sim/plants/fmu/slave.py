"""One running copy of a co-simulation FMU, of FMI 2 or 3, through FMPy."""

import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from ....controller import InputError
from .variables import is_real

_ERROR = 3  # an FMI status; 2 discards a step, and 4 is fatal
_messages: deque[str] = deque(maxlen=3)
_callbacks: list[Any] = []  # FMPy's log proxy calls the newest, even after its FMU has gone


class RefusedStepError(InputError):
    """The FMU cannot go on with this episode, as after an assertion in its model."""


def read_description(path: Path) -> Any:
    """Raises InputError unless this machine can run the FMU."""
    try:
        import fmpy
    except ImportError:
        raise InputError("an FMU needs FMPy: pip install fmpy") from None
    try:
        # Exporters break small rules of the standard, which do not matter here.
        description = fmpy.read_model_description(str(path), validate=False)
        platforms = fmpy.supported_platforms(str(path))
    except Exception as error:  # of zipfile, lxml, or a bare one of FMPy's
        raise InputError(f"{path.name} is no FMU, or is damaged: {error}") from None
    if description.coSimulation is None or description.fmiVersion == "1.0":
        raise InputError(f"{path.name} must be exported for co-simulation, with FMI 2 or 3")
    if fmpy.platform not in platforms:
        raise InputError(
            f"{path.name} has no binary for {fmpy.platform}, only: {', '.join(platforms) or 'none'}"
            + "; `fmpy compile` builds one from its C code" * ("c-code" in platforms)
        )
    return description


class Slave:
    """It has its own copy of the library, since many FMUs keep their state in globals."""

    def __init__(self, path: Path, description: Any) -> None:
        import fmpy

        self._name, self._is_fmi2 = path.name, description.fmiVersion == "2.0"
        self._folder = tempfile.mkdtemp(prefix="rigloop-fmu-")
        try:
            with self._reporting(), chdir("."):  # FMPy stays in the library's folder if that fails
                fmpy.extract(str(path), self._folder)
                self._fmu: Any = fmpy.instantiate_fmu(
                    self._folder, description, "CoSimulation", logger=_log
                )
        except InputError:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise
        _callbacks.append(self._fmu.callbacks)
        self._is_used = False

    def start(self, values: Sequence[tuple[Any, float]], time_s: float) -> None:
        """Initialise it anew, with these variables set."""
        with self._reporting():
            if self._is_used:
                self._fmu.reset()
            self._is_used = True
            if self._is_fmi2:
                self._fmu.setupExperiment(startTime=time_s)
            self._set(item for item in values if item[0].causality != "input")
            self._fmu.enterInitializationMode(**{} if self._is_fmi2 else {"startTime": time_s})
            self._set(item for item in values if item[0].causality == "input")
            self._fmu.exitInitializationMode()

    def step(self, time_s: float, step_s: float) -> None:
        try:
            ending = self._fmu.doStep(time_s, step_s)
        except Exception as error:
            is_fatal = getattr(error, "status", _ERROR + 1) > _ERROR
            raise (InputError if is_fatal else RefusedStepError)(self._words(error)) from None
        if not self._is_fmi2 and ending[1]:
            raise RefusedStepError(self._words("it ended the simulation"))

    def setter(self, variable: Any) -> Callable[[float], None]:
        put, references = (
            getattr(self._fmu, f"set{self._kind(variable)}"),
            [variable.valueReference],
        )
        convert = float if is_real(variable) else round
        return lambda value: self._call(put, references, [convert(value)])

    def getter(self, variables: Sequence[Any]) -> Callable[[], list[float]]:
        """With one call for each type among them."""
        kinds = [*map(self._kind, variables)]
        calls = [
            (
                getattr(self._fmu, f"get{kind}"),
                [
                    item.valueReference
                    for item, its in zip(variables, kinds, strict=True)
                    if its == kind
                ],
            )
            for kind in dict.fromkeys(kinds)
        ]
        as_read = sorted(range(len(kinds)), key=lambda index: kinds.index(kinds[index]))
        order = [*map(as_read.index, range(len(kinds)))]

        def get() -> list[float]:
            values = [value for call, references in calls for value in self._call(call, references)]
            return [values[index] for index in order]

        return get

    def close(self) -> None:
        # The library stays loaded: one that embeds an interpreter may not survive unloading.
        free = self._fmu.fmi2FreeInstance if self._is_fmi2 else self._fmu.fmi3FreeInstance
        free(self._fmu.component)
        # Or else pythonfmu's library frees its state twice as the process ends, and may abort it.
        if release := getattr(self._fmu.dll, "finalizePythonInterpreter", None):
            release()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _set(self, values: Iterable[tuple[Any, float]]) -> None:
        for variable, value in values:
            self.setter(variable)(value)

    def _kind(self, variable: Any) -> str:
        whole = "Integer" if self._is_fmi2 else "Int64"
        return whole if variable.type == "Enumeration" else variable.type

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            raise InputError(self._words(error)) from None

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        _messages.clear()
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            raise InputError(self._words(error)) from None

    def _words(self, error: object) -> str:
        return " ".join([f"{self._name}: {error}", *_messages])


def _log(*arguments: Any) -> None:
    """FMPy would print to standard output. In both versions the message comes last."""
    _messages.append((arguments[-1] or b"").decode(errors="replace")[:500])
