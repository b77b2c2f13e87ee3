"""A folder that is an Arduino and a CMake library."""

from .project import Project, export_project, headers

__all__ = ["Project", "export_project", "headers"]
