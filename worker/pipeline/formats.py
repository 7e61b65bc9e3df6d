"""The ways in which a record holds a FlowFile."""

from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any, Protocol

import msgspec

from worker.config.settings import Settings
from worker.flowfile import flowjson
from worker.java.codecs import from_utf8, to_utf8
from worker.java.regex import compile_pattern
from worker.kafka.records import Headers
from worker.pipeline import package
from worker.pipeline.outcomes import Emitted
from worker.pipeline.records import Record
from worker.pipeline.retry import without_reserved
from worker.rules import Change

pack = msgspec.msgpack.Encoder().encode
"""An encoder that serves only as the quickest way to add up the bytes of headers. It raises on half
a surrogate pair."""
SPARE_PER_HEADER = 4
"""The bytes that are added per header to what `pack` gives, since Kafka writes a header's two
lengths in its own way."""


class Format(Protocol):
    def decode(self, record: Record) -> None:
        """Fill in the record's FlowFile and envelope, or raise `RecordError`."""

    def encode(self, record: Record, change: Change) -> tuple[bytes | None, Headers, int]:
        """An output's value and headers, and a size that the headers do not exceed."""

    def holding(self, attributes: dict[str, str]) -> tuple[bytes, Headers]:
        """The value and the headers of a new record with these attributes and no content."""


class HeadersFormat:
    """Attributes are the headers, and the content is the value.

    Only the headers that the rules may read are decoded: `reads`, or all if that is None. The
    others stay bytes among the attributes, as a null one stays None, and `delete` sees their names.
    """

    def __init__(self, reads: Collection[str] | None, hex_headers: str = "") -> None:
        self.is_hex: Callable[[str], bool] | None = None
        if hex_headers:
            self.is_hex = lru_cache(maxsize=1024)(compile_pattern(hex_headers).matches)
        # Clones and provenance events read the uuid.
        self._reads = None if reads is None else {*reads, "uuid"}

    def decode(self, record: Record) -> None:
        record.flowfile.content = (content := record.message.value()) or b""
        record.flowfile.tombstone = content is None
        record.flowfile.attributes = attributes = dict(without_reserved(record.headers))
        for name in attributes if self._reads is None else attributes.keys() & self._reads:
            if (value := attributes.get(name)) is not None:
                is_hex = self.is_hex and self.is_hex(name)
                attributes[name] = value.hex() if is_hex else from_utf8(value)

    def encode(self, record: Record, change: Change) -> tuple[bytes | None, Headers, int]:
        content = change.value_from(record.message.value())
        pending = {k: v.encode() for k, v in change.set.items() if k not in change.deleted}
        headers: Headers = []
        for name, value in without_reserved(record.headers):
            if name in pending:
                headers.append((name, pending.pop(name)))
            elif name not in change.set and name not in change.deleted:
                headers.append((name, value))
        return _sized(content, [*headers, *pending.items()])

    def holding(self, attributes: dict[str, str]) -> tuple[bytes, Headers]:
        return b"", [(name, to_utf8(text)) for name, text in attributes.items()]


class _InValue:
    """A format that has the whole FlowFile in the value. A tombstone holds none, and passes
    untouched."""

    def decode(self, record: Record) -> None:
        if (value := record.message.value()) is None:
            record.outcome = record.outcome or Emitted([Change({})])
            return
        found, record.envelope = self.unpack(value)
        record.flowfile.attributes, record.flowfile.content = found.attributes, found.content

    def encode(self, record: Record, change: Change) -> tuple[bytes | None, Headers, int]:
        value = None if change.tombstone else record.message.value()
        if value is not None and (change.set or change.deleted or change.content is not None):
            attributes = change.attributes_from(record.flowfile.attributes)
            value = self.pack(attributes, record.envelope, record.flowfile.content, change.content)
        return _sized(value, without_reserved(record.headers))

    def unpack(self, value: bytes) -> tuple[Any, Any]:
        raise NotImplementedError

    def pack(
        self, attributes: dict[str, str], envelope: Any, old: bytes, new: bytes | None
    ) -> bytes:
        """The value, with the `old` content unless there is a `new` one."""
        raise NotImplementedError


class JsonFormat(_InValue):
    def unpack(self, value: bytes) -> tuple[Any, Any]:
        return flowjson.decode(value)

    def holding(self, attributes: dict[str, str]) -> tuple[bytes, Headers]:
        return flowjson.encode(attributes, {}), []

    def pack(
        self, attributes: dict[str, str], envelope: Any, old: bytes, new: bytes | None
    ) -> bytes:
        if new is not None:
            envelope = flowjson.with_content(envelope, new)
        return flowjson.encode(attributes, envelope)


class PackageFormat(_InValue):
    def unpack(self, value: bytes) -> tuple[Any, Any]:
        return package.unpack(value), None

    def holding(self, attributes: dict[str, str]) -> tuple[bytes, Headers]:
        return package.pack(attributes, b""), []

    def pack(
        self, attributes: dict[str, str], envelope: Any, old: bytes, new: bytes | None
    ) -> bytes:
        return package.pack(attributes, old if new is None else new)


def format_of(settings: Settings, reads: Collection[str] | None) -> Format:
    """Return the settings' format. `reads` are the attributes that the rules may read, or None for
    any."""
    if settings.format == "headers":
        return HeadersFormat(reads, settings.read.hex_headers)
    return JsonFormat() if settings.format == "json" else PackageFormat()


def size_of(headers: Headers | dict[str, Any]) -> int:
    """A size that these headers do not exceed on the wire."""
    return len(pack(headers)) + SPARE_PER_HEADER * len(headers)


def _sized(value: bytes | None, headers: Headers) -> tuple[bytes | None, Headers, int]:
    return value, headers, size_of(headers)
