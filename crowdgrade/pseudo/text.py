"""Opening a text file of unknown encoding, compressed or not, within a size limit."""

import codecs
import gzip
import zlib
from pathlib import Path

from crowdgrade.errors import InputError

MAX_FILE_BYTES = 512 * 2**20
MAX_FILE_LINES = 10_000_000

_GZIP = b"\x1f\x8b"
_OTHER_BINARY = (b"PK\x03\x04", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PAR1")


def read_text(path: Path) -> str:
    """Return the file's text, with ``\\n`` between lines and no byte-order mark."""
    text = _decode(_read_bytes(path), path)
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_FILE_LINES:
        raise InputError(
            f"{path} has more than {MAX_FILE_LINES:,} lines. Keep fewer documents a topic."
        )
    return text.replace("\ufeff", "").replace("\xa0", " ").rstrip("\x1a")


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
            data = stream.read(MAX_FILE_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Copy it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > MAX_FILE_BYTES:
        raise InputError(
            f"{path} holds more than {MAX_FILE_BYTES // 2**20} MiB of text. "
            "Keep fewer documents a topic."
        )
    return data


def _decode(data: bytes, path: Path) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if is_utf16 else ("utf-8", "cp1252"):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text and not data.startswith(_OTHER_BINARY):
            return text
    raise InputError(f"{path} is not plain or gzipped text. Unpack it, or save it as UTF-8 CSV.")
