"""Errors in OpenAI's envelope."""

import re

from wirecheck.mock.call import Json, MockReply

_TYPES = {429: "rate_limit_error", 500: "server_error", 502: "server_error", 503: "server_error"}


class Answered(Exception):
    """Ends the handling of a request with this reply."""

    def __init__(self, reply: MockReply) -> None:
        self.reply = reply


class Refusal(Answered):
    def __init__(self, message: str, param: str | None = None, code: str | None = None, *, status: int = 400) -> None:
        super().__init__(MockReply(status, envelope(message, param, code, status=status)))


def envelope(message: str, param: str | None = None, code: str | None = None, *, status: int = 400) -> Json:
    kind = _TYPES.get(status, "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": param, "code": code}}


def validation_details(message: str, param: str, kind: str = "value_error") -> Json:
    """The body of FastAPI's 422."""
    steps = [int(index) if index else name for index, name in re.findall(r"\[([0-9]{1,9})\]|([^.\[\]]+)", param)]
    return {"detail": [{"type": kind, "loc": ["body", *steps], "msg": message}]}


def unsupported(param: str, advice: str = "") -> Refusal:
    message = f"Unsupported parameter: '{param}' does not work with this model. {advice}"
    return Refusal(message.strip(), param, "unsupported_parameter")
