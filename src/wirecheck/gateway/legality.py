"""Whether an API's own maker would take a request. The mock's readers know their documented limits."""

from itertools import groupby

from wirecheck.mock.api.anthropic_request import read_anthropic
from wirecheck.mock.api.chat_request import read_chat
from wirecheck.mock.api.errors import Refusal
from wirecheck.mock.api.fields import Fields
from wirecheck.mock.api.responses_request import read_responses
from wirecheck.mock.model.job import ModelLimits
from wirecheck.wire.apis.anthropic.forms import as_blocks
from wirecheck.wire.apis.dialect import Body
from wirecheck.wire.jsontext import as_dict, as_list
from wirecheck.wire.reading import Api, Reading

_ROOMY = ModelLimits(10_000_000, 10_000_000)


def objection_to(reading: Reading) -> str:
    """Empty where there is none. Other servers than the maker's take further fields, so those are no reason."""
    body = Fields(reading.request)
    try:
        if reading.api is Api.ANTHROPIC:
            read_anthropic(
                Fields(_with_turns_joined(reading.request)), reading.exchange.request.headers, _ROOMY, counting=False
            )
        elif reading.api is Api.CHAT:
            read_chat(body, _ROOMY)
        else:
            read_responses(body, [], _ROOMY)
    except Refusal as refusal:
        error = refusal.reply.body["error"]
        return "" if error["code"] == "unknown_parameter" else str(error["message"])
    return ""


def _with_turns_joined(body: Body) -> Body:
    """Anthropic combines neighbours of one role into a single turn."""
    turns = []
    for role, run in groupby(map(as_dict, as_list(body.get("messages"))), lambda turn: turn.get("role")):
        turns.append({"role": role, "content": [block for turn in run for block in as_blocks(turn.get("content"))]})
    return body | {"messages": turns}
