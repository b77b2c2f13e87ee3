"""Everything in C: exporting a policy, and verifying the result."""

from .header import export
from .verification import Verification, verify

__all__ = ["Verification", "export", "verify"]
