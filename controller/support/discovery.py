"""Finds plants and learners by file name, so that adding one is adding a file."""

import importlib
import pkgutil
from types import ModuleType

from .errors import unknown


def module_names(package: str) -> list[str]:
    folders = importlib.import_module(package).__path__
    return sorted(item.name for item in pkgutil.iter_modules(folders) if item.name[0] != "_")


def find_module(what: str, name: str, *packages: str) -> ModuleType:
    """Import one module of these packages, and no other. Raises InputError if there is none."""
    homes = {known: package for package in packages for known in module_names(package)}
    if name not in homes:
        raise unknown(what, name, sorted(homes))
    return importlib.import_module(f"{homes[name]}.{name}")
