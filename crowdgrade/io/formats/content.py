"""The bytes of a file, decompressed within the limit, and the text they encode."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from crowdgrade.data import limits
from crowdgrade.data.wording import some
from crowdgrade.errors import InputError

ZIP = b"PK\x03\x04"
_CHUNK = 1 << 20
_COMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)


def read_content(path: Path) -> bytes:
    """Return a file's bytes, taken out of gzip, bzip2, xz or a zip archive of one file."""
    name = str(path)
    try:
        limits.check_size(name, size=path.stat().st_size)
        with path.open("rb") as file:
            data = _drain(name, file)
    except FileNotFoundError as error:
        raise InputError(f"There is no file {name}. Check the path.") from error
    except InputError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"Cannot read {name}: {reason}. Check the path.") from error
    try:
        return _unpack(name, data)
    except InputError:
        raise
    except (*_DAMAGE, zipfile.BadZipFile) as error:
        raise InputError(
            f"{name} is a damaged or unreadable archive ({error}). Download or export it again."
        ) from error


def _drain(name: str, stream: Any, *, keep: bool = True) -> bytes:
    kept, size = io.BytesIO(), 0
    while chunk := stream.read(_CHUNK):
        size += len(chunk)
        limits.check_size(name, size=size)
        if keep:
            kept.write(chunk)
    return kept.getvalue()


def _unpack(name: str, data: bytes) -> bytes:
    for magic, decompress in _COMPRESSORS.items():
        if data.startswith(magic):
            _drain(name, decompress(io.BytesIO(data)), keep=False)  # measure before holding it
            data = _drain(name, decompress(io.BytesIO(data)))
            break
    if not data.startswith(ZIP):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_size(name, size=sum(member.file_size for member in archive.infolist()))
        names = archive.namelist()
        if "[Content_Types].xml" in names:
            return data
        files = [n for n in names if not n.endswith("/") and not Path(n).name.startswith(".")]
        if len(files) != 1 or files[0].endswith(".xlsx"):
            raise InputError(
                f"{name} is a zip archive of {some(files) or 'nothing'}. Unpack it, or save the "
                "ratings as CSV or xlsx."
            )
        with archive.open(files[0]) as member:
            return _drain(name, member)


def as_utf8(name: str, data: bytes) -> tuple[bytes, tuple[str, ...]]:
    """Return text as UTF-8 without a byte-order mark, and a note if its encoding was a guess."""
    encoding = _marked_encoding(data)
    notes: tuple[str, ...] = ()
    if encoding is None and b"\0" in data:
        line = data.count(b"\n", 0, data.index(b"\0")) + 1
        raise InputError(
            f"{name} is not text (line {line} has a zero byte), an xlsx workbook or Parquet. "
            "Save it as CSV or xlsx, with no password."
        )
    try:
        if not data.isascii() or encoding:
            try:
                data = data.decode(encoding or "utf-8").encode()
            except UnicodeDecodeError:
                if encoding or re.search(rb"\xc3[\x80-\xbf]", data):  # UTF-8 accents, yet not UTF-8
                    raise
                data = data.decode("cp1252").encode()
                notes = ("Read the text as Windows-1252, since it is not UTF-8.",)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name}, line {line}: the text has an unknown or mixed encoding. Save it as UTF-8."
        ) from error
    return data.replace(codecs.BOM_UTF8, b"").removesuffix(b"\x1a"), notes


def _marked_encoding(data: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding
    if re.match(rb"([^\0]\0){4}", data):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"(\0[^\0]){4}", data) else None


def lines_of(data: bytes) -> io.TextIOWrapper:
    """Iterate over the lines of UTF-8 text, with their endings, whichever those are."""
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
