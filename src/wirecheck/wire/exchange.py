"""One request and its response, as they crossed the wire."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


class Ending(StrEnum):
    COMPLETE = "complete"
    CUT = "cut"
    """The connection broke after the status line and before the body's end."""
    TIMED_OUT = "timed_out"
    OVER_LIMIT = "over_limit"
    """We stopped reading at one of the limits in `wire.limits`."""
    NO_REPLY = "no_reply"
    """Refused, reset or failed in TLS before any status line."""
    ABANDONED = "abandoned"
    """The client left before the body's end, which is no fault of the server's."""
    STOPPED = "stopped"
    """The proxy was stopped before the body's end."""
    UNEXAMINED = "unexamined"
    """The proxy did not keep a body, because of its size."""


class FailureKind(StrEnum):
    """How the network failed."""

    TLS_CERTIFICATE = "tls_certificate"
    TLS = "tls"
    REFUSED = "refused"
    PROXY = "proxy"
    CONNECT = "connect"
    BROKE_OFF = "broke_off"
    COMPRESSION = "compression"
    """The compressed body is corrupt, stops short, or has an encoding that is not read."""


class Read(NamedTuple):
    seconds: float
    """Since the request was sent."""
    end: int
    """Length of the decompressed body once this read had arrived."""


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    """Names in lower case; repeated headers joined with ", "."""
    body: bytes = b""


@dataclass(frozen=True, slots=True)
class Response:
    status: int = 0
    """0 when no status line arrived."""
    headers: dict[str, str] = field(default_factory=dict)
    """Names in lower case; repeated headers joined with ", "."""
    body: bytes = b""
    """Decompressed."""
    reads: tuple[Read, ...] = ()
    """Empty when the recorder kept no timing."""


@dataclass(frozen=True, slots=True)
class Purpose:
    """Why a check sent a request, and how."""

    key: str = ""
    """Equal for the attempts at one call."""
    checks: tuple[str, ...] = ()
    """The ids of those that asked. Empty where the engine did, as in calibration."""
    control: bool = False
    """Whether the first to ask took it for a control."""
    retry_of: int | None = None
    """The position of the attempt that it replaces."""
    alone: bool = True
    """Whether nothing else was in flight."""
    sitting: int = 0
    """How often the run had been resumed by then."""
    request: str = ""
    """Equal for all the repeats of one request, whatever was added to get past a cache."""
    embedding_key: bool = False
    """Whether it went to a URL for embeddings that does not get the endpoint's key."""


@dataclass(frozen=True, slots=True)
class Exchange:
    request: Request
    response: Response
    ending: Ending = Ending.COMPLETE
    failure: str = ""
    """Why the exchange did not end complete."""
    seconds: float | None = None
    """From sending the request to the body's end; None when not timed."""
    faithful: bool = False
    """Captured by wirecheck itself. Other recorders drop headers and rewrite bodies, so absence proves nothing."""
    source: str = ""
    """For recorded traffic: the file and the position in it."""
    content_redacted: bool = False
    """Prompts and replies were masked when recorded, so only the form of the bodies is the server's."""
    failure_kind: FailureKind | None = None
    """None when the network did not fail, or the recording does not say how."""
    purpose: Purpose | None = None
    """None unless a check sent it."""
