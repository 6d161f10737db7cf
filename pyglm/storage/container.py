"""The bytes of a stored model: a line that identifies it, a line of JSON, and then the arrays.

Nothing is compressed, so a file cannot ask for much more memory than its own size.
"""

import hashlib
import json
import math
import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import numpy as np

from pyglm import limits
from pyglm.errors import PyglmError
from pyglm.version import __version__

VERSION = 1
LONGEST_DESCRIPTION = 2**27
_OPENING = re.compile(rb"pyglm model (\d{1,9}) ")
_HEADER = re.compile(_OPENING.pattern + rb"(\d{1,18}) (\d{1,18}) ([0-9a-f]{64})\n")
_TYPES = {
    name: np.dtype(name).newbyteorder("<")
    for name in (
        *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
        *("float16", "float32", "float64"),
    )
}
_NAMES = {(kind.kind, kind.itemsize): name for name, kind in _TYPES.items()}


def packed(document: Any) -> tuple[bytes, bytes]:
    """The JSON and the arrays of a document."""
    arrays = bytearray()

    def placed(array: Any) -> dict[str, Any]:
        # The order decides how a product is summed, and so the last bit of a prediction.
        order: Any = "F" if array.ndim == 2 and array.strides[0] < array.strides[1] else "C"
        name, start = _NAMES[array.dtype.kind, array.itemsize], len(arrays)
        arrays.extend(array.astype(_TYPES[name], copy=False).tobytes(order))
        return {"elements": name, "shape": array.shape, "order": order, "start": start}

    text = json.dumps(
        document, default=placed, allow_nan=False, check_circular=False, separators=(",", ":")
    )
    if len(text) >= LONGEST_DESCRIPTION:
        raise PyglmError(
            f"the names and levels of this model take over {LONGEST_DESCRIPTION // 2**20} MB, "
            "which is the limit of a file. Give the levels shorter labels, such as numbers."
        )
    return f"{text}\n".encode(), bytes(arrays)


def unpacked(description: bytes, arrays: bytes) -> Any:
    """Each array begins where the last one ended, so no bytes are read twice."""
    position = 0

    def with_array(fields: dict[str, Any]) -> Any:
        nonlocal position
        if "elements" not in fields:
            return fields
        kind, shape, start = _TYPES[fields["elements"]], fields["shape"], position
        if len(shape) > 32 or not all(type(n) is int and 0 <= n < 2**31 for n in shape):
            raise ValueError("an array has an impossible shape")
        position += math.prod(shape) * kind.itemsize
        if fields["start"] != start or position > len(arrays) or fields["order"] not in ("C", "F"):
            raise ValueError("an array is not where it is said to be")
        return np.ndarray(shape, kind, arrays, start, order=fields["order"]).astype(kind.type)

    return json.loads(description, object_hook=with_array)


def _checksum(description: bytes, arrays: bytes) -> str:
    digest = hashlib.sha256(description)
    digest.update(arrays)
    return digest.hexdigest()


def write(path: Path, description: bytes, arrays: bytes) -> None:
    sizes = f"{len(description)} {len(arrays)}"
    header = f"pyglm model {VERSION} {sizes} {_checksum(description, arrays)}\n"
    with replacing(path) as file:
        file.writelines([header.encode(), description, arrays])


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once it is whole. A failure leaves the old one."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise PyglmError(f"there is no folder {str(path.parent)!r} to write to. Create it first.")
    if target.exists() and not target.is_file():
        raise PyglmError(f"{path} is not an ordinary file. Give the name of one to write.")
    draft = target.with_name(f".{secrets.token_hex(8)}.pyglm-draft")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def refuse_damaged(path: Path, cause: object) -> NoReturn:
    raise PyglmError(f"{path} is damaged: {cause}. Copy it again, or save the fit again.") from None


def read(path: Path) -> tuple[bytes, bytes]:
    """The first line is checked against the size of the file before anything else is read."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise PyglmError(f"{path} is not an ordinary file. Give one that fit.save() wrote.")
    with path.open("rb") as file:
        line = file.readline(200)
        if not (opening := _OPENING.match(line)):
            raise PyglmError(
                f"{path} is not a pyglm model. Give a file that fit.save() wrote; pickles are "
                "never opened."
            )
        if int(opening[1]) > VERSION:
            raise PyglmError(
                f"{path} is in format version {int(opening[1])}, and pyglm {__version__} reads up "
                f"to version {VERSION}. Upgrade pyglm."
            )
        if not (header := _HEADER.fullmatch(line)) or not int(header[1]):
            refuse_damaged(path, "its first line cannot be read")
        sizes, size = (int(header[2]), int(header[3])), os.fstat(file.fileno()).st_size
        if size != (expected := len(line) + sum(sizes)):
            refuse_damaged(path, f"it has {size:,} bytes, and should have {expected:,}")
        if sizes[0] > LONGEST_DESCRIPTION or limits.shortfall(4 * sizes[0] + sizes[1] / 4):
            raise PyglmError(f"{path} is too large to open: it has {size:,} bytes.")
        description, arrays = map(file.read, sizes)
    if _checksum(description, arrays).encode() != header[4]:
        refuse_damaged(path, "its contents do not match their checksum")
    return description, arrays
