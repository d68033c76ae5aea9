"""What an error reply means, judged by its status, type, code and headers and never by its wording."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import StrEnum
from typing import Any

from wirecheck.wire.jsontext import as_dict, as_list, as_str, as_text, parse_json
from wirecheck.wire.sse import Event


class ErrorKind(StrEnum):
    INVALID_REQUEST = "invalid_request"
    CONTEXT_LENGTH = "context_length"
    CONTENT_FILTER = "content_filter"
    UNSUPPORTED = "unsupported"
    AUTHENTICATION = "authentication"
    PERMISSION = "permission"
    MODEL_NOT_FOUND = "model_not_found"
    NOT_FOUND = "not_found"
    QUOTA = "quota"
    RATE_LIMIT = "rate_limit"
    CONFLICT = "conflict"
    TIMEOUT = "timeout"
    OVERLOADED = "overloaded"
    SERVER = "server"
    UNKNOWN = "unknown"


class Envelope(StrEnum):
    """Where in the body the error stands."""

    OPENAI = "openai"
    """`{"error": {...}}`"""
    FLAT = "flat"
    """`{"message": ...}`"""
    STRING = "string"
    """`{"error": "..."}`"""
    DETAIL = "detail"
    """`{"detail": ...}`"""
    ARRAY = "array"
    """`[{"error": {...}}]`"""
    OTHER_JSON = "other_json"
    NOT_JSON = "not_json"
    EMPTY = "empty"


@dataclass(frozen=True, slots=True)
class ApiError:
    """A description of an error reply; not an exception."""

    status: int
    """The HTTP status, which is 200 for an error inside a success."""
    kind: ErrorKind
    retryable: bool
    """Whether the same request may succeed later."""
    retry_after: float | None = None
    """Seconds to wait, when the server said."""
    request_id: str | None = None
    message: str = ""
    type: str | None = None
    code: str | None = None
    """A numeric code is given as its digits."""
    param: str | None = None
    envelope: Envelope = Envelope.OPENAI


# Types and codes in lower case, without separators. OpenAI's catch-all `invalid_request_error` says nothing.
_SPECIFIC_LABELS = {
    ErrorKind.CONTEXT_LENGTH: "contextlengthexceeded exceedcontextsizeerror toomanyprompttokens contextwindowexceeded",
    ErrorKind.CONTENT_FILTER: "contentfilter contentpolicyviolation responsibleaipolicyviolation datainspectionfailed",
    ErrorKind.UNSUPPORTED: "unsupportedparameter unsupportedvalue notsupportederror",
    ErrorKind.AUTHENTICATION: "invalidapikey wrongapikey invalidkey authenticationerror unauthenticated",
    ErrorKind.MODEL_NOT_FOUND: "modelnotfound modelnotavailable deploymentnotfound invalidmodel unknownmodel",
    ErrorKind.QUOTA: "insufficientquota billinghardlimitreached billingerror budgetexceeded insufficientbalance",
    ErrorKind.RATE_LIMIT: "ratelimitexceeded ratelimiterror ratelimitreached resourceexhausted toomanyrequests",
    ErrorKind.OVERLOADED: "overloadederror serverisoverloaded",
}
# These count only where the status says nothing, as in the middle of a stream.
_GENERAL_LABELS = {
    ErrorKind.INVALID_REQUEST: (
        "invalidrequesterror invalidargument badrequest badrequesterror validation invalidprompt"
    ),
    ErrorKind.PERMISSION: "permissionerror permissiondenied",
    ErrorKind.NOT_FOUND: "notfounderror notfound",
    ErrorKind.TIMEOUT: "timeout timeouterror deadlineexceeded",
    ErrorKind.OVERLOADED: "overloaded unavailable serviceunavailable",
    ErrorKind.SERVER: "servererror internalservererror internalerror internal apierror",
}
_SPECIFIC, _GENERAL = (
    {label: kind for kind, labels in table.items() for label in labels.split()}
    for table in (_SPECIFIC_LABELS, _GENERAL_LABELS)
)
_BY_STATUS = {
    401: ErrorKind.AUTHENTICATION,
    402: ErrorKind.QUOTA,
    403: ErrorKind.PERMISSION,
    404: ErrorKind.NOT_FOUND,
    408: ErrorKind.TIMEOUT,
    409: ErrorKind.CONFLICT,
    429: ErrorKind.RATE_LIMIT,
    501: ErrorKind.UNSUPPORTED,
    503: ErrorKind.OVERLOADED,
    504: ErrorKind.TIMEOUT,
    529: ErrorKind.OVERLOADED,
}
ANTHROPIC_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_TOO_LONG = "prompt is too long"
_OPENINGS = {
    ("invalid_request_error", ErrorKind.INVALID_REQUEST): (_TOO_LONG, ErrorKind.CONTEXT_LENGTH),
    ("not_found_error", ErrorKind.NOT_FOUND): ("model: ", ErrorKind.MODEL_NOT_FOUND),
}
_PASSING = {ErrorKind.RATE_LIMIT, ErrorKind.CONFLICT, ErrorKind.TIMEOUT, ErrorKind.OVERLOADED, ErrorKind.SERVER}
_REQUEST_ID = re.compile(r"(?:request|correlation|call|trace|generation)-?id$")
_DURATION_PART = re.compile(r"([0-9]+(?:\.[0-9]+)?)(ms|s|m|h)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_MESSAGE_LENGTH = 2000


def classify_error(status: int, body: object = b"", headers: Mapping[str, str] | None = None) -> ApiError:
    """Describe an error reply. `body` is its bytes, its text or its parsed JSON."""
    headers = {name.lower(): value for name, value in (headers or {}).items()}
    envelope, fields = open_envelope(body)
    error_type, code = as_text(fields.get("type") or fields.get("error_type")), as_text(fields.get("code"))
    param = as_text(fields.get("param"))
    labels = (code, error_type, as_str(fields.get("status")), as_str(fields.get("reason")))
    kind = _kind(status if status >= 400 else _status_within(fields), labels)
    if kind is ErrorKind.NOT_FOUND and param == "model":
        kind = ErrorKind.MODEL_NOT_FOUND
    # Anthropic's errors have no code, and a fixed opening stands in for one.
    if "code" not in fields and (error_type, kind) in _OPENINGS:
        opening, meant = _OPENINGS[error_type, kind]
        kind = meant if as_text(fields.get("message")).startswith(opening) else kind
    id_header, wait = request_id_header(headers), retry_after(headers)
    return ApiError(
        status=status,
        kind=kind,
        retryable={"true": True, "false": False}.get(headers.get("x-should-retry", "").lower(), kind in _PASSING),
        retry_after=_until_reset(headers) if status == 429 and wait is None else wait,
        request_id=headers[id_header] if id_header else as_str(fields.get("request_id")) or None,
        message=as_text(fields.get("message")),
        type=error_type or None,
        code=code or None,
        param=param or None,
        envelope=envelope,
    )


def open_envelope(body: object) -> tuple[Envelope, dict[str, Any]]:
    """The form of an error body, and the error's own fields."""
    if isinstance(body, bytes):
        body = body.decode("utf-8", "replace")
    if isinstance(body, str):
        text = body.strip()
        try:
            body = parse_json(text)
        except ValueError:
            return (Envelope.NOT_JSON if text else Envelope.EMPTY), {"message": text[:_MESSAGE_LENGTH]}
    if isinstance(body, list) and body and isinstance(body[0], dict):
        return Envelope.ARRAY, open_envelope(body[0])[1]
    document = as_dict(body)
    error, detail = document.get("error"), document.get("detail")
    if isinstance(error, dict):
        return Envelope.OPENAI, ({"request_id": document["request_id"]} if "request_id" in document else {}) | error
    if isinstance(error, str):
        return Envelope.STRING, {"message": error} | document
    if "message" in document:
        return Envelope.FLAT, document
    if detail is not None:
        return Envelope.DETAIL, document | _detail_fields(detail)
    return Envelope.OTHER_JSON, document | {"message": as_text(body)[:_MESSAGE_LENGTH]}


def carries_error(document: dict[str, Any]) -> bool:
    """Whether a body or chunk that came with a success status reports a failure."""
    return bool(document.get("error")) or document.get("object") == "error" or document.get("type") == "error"


def is_error_body(body: object) -> bool:
    """Whether a whole body reports a failure, in any envelope that can be told from an answer."""
    document = as_dict(body[0] if isinstance(body, list) and body else body)
    flat = {"message", "type", "code"} <= document.keys() and "choices" not in document
    return carries_error(document) or flat or document.keys() == {"detail"}


def error_outside_data(event: Event) -> ApiError | None:
    """An error sent as an `error:` line or under `event: error`."""
    for name, value in event.unknown:
        if name == "error" or name.replace(" ", "") == '{"error"':
            return classify_error(200, value if name == "error" else f"{name}:{value}")
    return classify_error(200, event.data or "") if event.name == "error" else None


def in_anthropic_envelope(status: int, body: object) -> dict[str, Any]:
    """The same error as Anthropic would send it."""
    error = classify_error(status, body)
    kind = ANTHROPIC_ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    kind = "overloaded_error" if error.kind is ErrorKind.OVERLOADED else kind
    message = error.message
    if error.kind is ErrorKind.CONTEXT_LENGTH and not message.startswith(_TOO_LONG):
        message = f"{_TOO_LONG}: {message}"
    return {"type": "error", "error": {"type": kind, "message": message}}


def with_anthropic_envelope(status: int, document: dict[str, Any]) -> dict[str, Any]:
    """As `in_anthropic_envelope`, with every other field of the error and beside it."""
    due, given = in_anthropic_envelope(status, document), as_dict(document.get("error"))
    kept = {name: value for name, value in given.items() if value is not None}
    if kept.get("type") not in (None, due["error"]["type"], "server_error", "invalid_request_error"):
        kept["native_type"] = kept["type"]
    return document | due | {"error": kept | due["error"]}


def request_id_header(headers: Mapping[str, str]) -> str | None:
    """The name of the header that carries a request id, OpenAI's own first."""
    names = [name for name, value in headers.items() if value and _REQUEST_ID.search(name.lower())]
    return min(names, key=lambda name: (name.lower() != "x-request-id", "request" not in name.lower()), default=None)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a reply asks its client to wait. Header names are in lower case.

    Azure sends `retry-after-ms: 0` beside `retry-after: 1`, so a wait of 0 yields to another.
    """
    waits = []
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) / per_second
        except ValueError:
            continue
        if math.isfinite(seconds) and seconds >= 0:
            waits.append(seconds)
    if waits:
        return waits[0] or waits[-1]
    if moment := _http_date(headers.get("retry-after", "")):
        return max(0.0, (moment - (_http_date(headers.get("date", "")) or datetime.now(UTC))).total_seconds())
    return None


def _until_reset(headers: Mapping[str, str]) -> float | None:
    """The time until every allowance that is spent has been renewed."""
    spent = (unit for unit in ("requests", "tokens") if headers.get(f"x-ratelimit-remaining-{unit}") == "0")
    durations = (_DURATION_PART.findall(headers.get(f"x-ratelimit-reset-{unit}", "")[:50]) for unit in spent)
    return max(
        (sum(float(number) * _SECONDS[unit] for number, unit in parts) for parts in durations if parts), default=None
    )


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _detail_fields(detail: object) -> dict[str, Any]:
    if isinstance(detail, dict):
        return {"message": detail} | (as_dict(detail.get("error")) or detail)
    if problems := [problem for problem in as_list(detail) if isinstance(problem, dict)]:
        return {
            "message": "; ".join(as_text(problem.get("msg")) for problem in problems),
            "type": problems[0].get("type"),
            "param": ".".join(as_text(step) for step in as_list(problems[0].get("loc")) if step != "body"),
        }
    return {"message": detail}


def _status_within(fields: dict[str, Any]) -> int:
    """Gateways that have already answered 200 put their upstream's status in the body."""
    stated = (as_text(fields.get(name)) for name in ("code", "status", "status_code", "http_status_code"))
    return next((int(text) for text in stated if re.fullmatch("[45][0-9][0-9]", text)), 0)


def _kind(status: int, labels: tuple[str, ...]) -> ErrorKind:
    labels = tuple(re.sub("[^a-z]", "", label.lower()) for label in labels)
    if specific := next((_SPECIFIC[label] for label in labels if label in _SPECIFIC), None):
        return specific
    if status:
        return _BY_STATUS.get(status, ErrorKind.SERVER if status >= 500 else ErrorKind.INVALID_REQUEST)
    return next((_GENERAL[label] for label in labels if label in _GENERAL), ErrorKind.UNKNOWN)
