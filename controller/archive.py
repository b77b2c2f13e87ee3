"""The container of policies and checkpoints: a zip of one JSON manifest and NumPy arrays.

Nothing in it is pickled, so reading it runs no code. Equal contents give equal bytes.
"""

import io
import json
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from .errors import InputError
from .files import StrPath

MAX_UNPACKED_BYTES = 2**29
_MANIFEST = "manifest.json"


def pack(
    kind: str, version: int, manifest: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> bytes:
    stamped = {"format": f"rigloop {kind}", "version": version, **manifest}
    members = {_MANIFEST: json.dumps(stamped, indent=1).encode()}
    for name, array in arrays.items():
        member = io.BytesIO()
        np.save(member, array, allow_pickle=False)
        members[f"{name}.npy"] = member.getvalue()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, contents in members.items():
            archive.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def unpack(
    path: StrPath | IO[bytes], kind: str, version: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The manifest and arrays of a `kind` of file, of at most `version`. Raises InputError."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB")
            manifest = json.loads(archive.read(_MANIFEST))
            _check_stamp(path, manifest.pop("format"), manifest.pop("version"), kind, version)
            return manifest, {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
                if name != _MANIFEST
            }
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except Exception:  # zipfile, zlib, json and NumPy each have several ways to say "damaged"
        raise InputError(f"{path} is not a rigloop {kind}, or it is cut off or damaged") from None


def _check_stamp(path: object, form: str, found: int, kind: str, version: int) -> None:
    if form != f"rigloop {kind}":
        raise InputError(f"{path} holds a {form!r:.40}, not a rigloop {kind}")
    if not 1 <= found <= version:
        raise InputError(
            f"{path} has format version {found}, and this rigloop reads up to {version}: upgrade it"
        )
