"""Proving that a header decides as its policy does."""

from .verification import Verification, verify

__all__ = ["Verification", "verify"]
