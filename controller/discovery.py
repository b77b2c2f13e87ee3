"""Finds plants and learners by file name, so that adding one is adding a file."""

import importlib
import pkgutil
from types import ModuleType

from .errors import unknown


def module_names(package: str) -> list[str]:
    folders = importlib.import_module(package).__path__
    return sorted(item.name for item in pkgutil.iter_modules(folders) if item.name[0] != "_")


def find_module(package: str, what: str, name: str) -> ModuleType:
    """Import one module of `package`, and no other. Raises InputError if there is none."""
    if name not in module_names(package):
        raise unknown(what, name, module_names(package))
    return importlib.import_module(f"{package}.{name}")
