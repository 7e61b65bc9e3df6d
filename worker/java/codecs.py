"""UTF-8, form encoding and Base64, as the JDK reads and writes them.

Whatever replaces a part of a record that is not text does it here, so that it can be noticed.
"""

import binascii
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import quote_plus

from worker.errors import ExpressionError

_ENCODED_SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]?")
_PERCENT_RUN = re.compile(r"(?:%[0-9a-fA-F]{2})+|%")
_BASE64 = re.compile(r"([A-Za-z0-9+/]*+)(={0,2})")
_SURROGATE = re.compile("[\ud800-\udfff]")

REPLACEMENT = "\ufffd"
MARK = "\ufffc"
"""`marking_replacements` puts this for `REPLACEMENT`, whose length and category it shares."""

_for_bytes = ContextVar("for_bytes", default=REPLACEMENT)
_for_half_pairs = ContextVar("for_half_pairs", default="?")


class _Replacements:
    count = 0
    """A number that rises whenever something is replaced, on any thread."""


replacements = _Replacements()


@contextmanager
def marking_replacements(*, lost_bytes: bool, half_pairs: bool) -> Iterator[None]:
    """Put `MARK` in place of bytes that are not text, and of halves of surrogate pairs, inside the
    block. That shows what depends on them."""
    for_bytes = _for_bytes.set(MARK if lost_bytes else REPLACEMENT)
    for_half_pairs = _for_half_pairs.set(MARK if half_pairs else "?")
    try:
        yield
    finally:
        _for_bytes.reset(for_bytes)
        _for_half_pairs.reset(for_half_pairs)


def to_utf8(text: str) -> bytes:
    """Encode the text. Half a surrogate pair becomes `?`."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        replacements.count += 1
        return _SURROGATE.sub(_for_half_pairs.get(), text).encode()


def as_bytes(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else to_utf8(text)


def from_utf8(data: bytes) -> str:
    """Decode as `to_compare` does, but so that a replacement is noticed."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        replacements.count += 1
    pieces = _ENCODED_SURROGATE.sub(b"\xff", data).split(REPLACEMENT.encode())
    lost = _for_bytes.get()
    return REPLACEMENT.join(p.decode(errors="replace").replace(REPLACEMENT, lost) for p in pieces)


def to_compare(data: bytes) -> str:
    """Decode as Java does, for a text that is only compared. A malformed sequence becomes U+FFFD.
    Java gives one for a surrogate; Python would, three."""
    if b"\xed" in data:
        data = _ENCODED_SURROGATE.sub(b"\xff", data)
    return data.decode(errors="replace")


def url_encode(text: str) -> str:
    return quote_plus(to_utf8(text), safe="*").replace("~", "%7E")


def url_decode(text: str, decode: Callable[[bytes], str] = from_utf8) -> str:
    return _PERCENT_RUN.sub(lambda run: decode(_bytes_of(run)), text.replace("+", " "))


def _bytes_of(match: re.Match[str]) -> bytes:
    if match[0] == "%":
        found = match.string[match.start() : match.start() + 3]
        raise ExpressionError(
            f"% must be followed by two hexadecimal digits, not as in {found!r}",
            code="bad-encoding",
        )
    return bytes.fromhex(match[0].replace("%", ""))


def base64_encode(text: str | bytes) -> str:
    return binascii.b2a_base64(as_bytes(text), newline=False).decode()


def base64_decode(text: str) -> str:
    return from_utf8(base64_bytes(text))


def base64_bytes(text: str) -> bytes:
    """Decode Base64. Padding may be left out, but not be wrong. Nothing else may stand in the
    text."""
    match = _BASE64.fullmatch(text)
    if not match:
        raise ExpressionError(
            "Base64 holds only letters, digits, + and /, then up to two =", code="bad-encoding"
        )
    digits, padding = match.groups()
    missing = -len(digits) % 4
    if missing == 3 or len(padding) not in (0, missing):
        raise ExpressionError(
            "the Base64 text is cut short, or wrongly padded", code="bad-encoding"
        )
    return binascii.a2b_base64(digits + "=" * missing)
