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

MAX_MANIFEST_BYTES = 2**23
MAX_MEMBERS = 1024
_MANIFEST = "manifest.json"


def pack(
    kind: str, version: int, manifest: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> bytes:
    stamped = {"format": f"rigloop {kind}", "version": version, **manifest}
    members = {_MANIFEST: json.dumps(stamped, indent=1).encode()}
    if len(members[_MANIFEST]) > MAX_MANIFEST_BYTES:
        raise InputError(
            f"the {kind}'s manifest would be larger than {MAX_MANIFEST_BYTES >> 20} MiB; "
            "use fewer tables, edges or knots"
        )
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
    path: StrPath | IO[bytes], kind: str, version: int, max_bytes: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The manifest and arrays of a `kind` of file, of at most `version`. Raises InputError."""
    try:
        with zipfile.ZipFile(path) as archive:
            _check_sizes(path, archive, max_bytes)
            manifest = json.loads(_read(archive, archive.getinfo(_MANIFEST)))
            _check_stamp(path, manifest.pop("format"), manifest.pop("version"), kind, version)
            return manifest, {
                member.filename.removesuffix(".npy"): _array(_read(archive, member))
                for member in archive.infolist()
                if member.filename != _MANIFEST
            }
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except Exception:  # zipfile, zlib, json and NumPy each have several ways to say "damaged"
        raise InputError(f"{path} is not a rigloop {kind}, or it is cut off or damaged") from None


def _check_sizes(path: object, archive: zipfile.ZipFile, max_bytes: int) -> None:
    members = archive.infolist()
    if archive.getinfo(_MANIFEST).file_size > MAX_MANIFEST_BYTES:
        raise InputError(f"{path} has a manifest of more than {MAX_MANIFEST_BYTES >> 20} MiB")
    if len(members) > MAX_MEMBERS:
        raise InputError(f"{path} holds more than {MAX_MEMBERS} files")
    if sum(member.file_size for member in members) > max_bytes:
        raise InputError(f"{path} unpacks to more than {max_bytes >> 20} MiB")
    # zipfile unpacks the other methods whole, whatever size they state.
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise InputError(f"{path} is compressed with another method than Deflate")


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """`archive.read` would unpack all that there is, and only then cut it to its stated size."""
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _array(contents: bytes) -> np.ndarray:
    array = np.lib.format.read_array(io.BytesIO(contents), allow_pickle=False)
    if array.dtype.kind not in "biuf":  # items of no size would fit any shape in no bytes
        raise ValueError(array.dtype)
    return array


def _check_stamp(path: object, form: str, found: int, kind: str, version: int) -> None:
    if form != f"rigloop {kind}":
        raise InputError(f"{path} holds a {form!r:.40}, not a rigloop {kind}")
    if not 1 <= found <= version:
        raise InputError(
            f"{path} has format version {found}, and this rigloop reads up to {version}: upgrade it"
        )
