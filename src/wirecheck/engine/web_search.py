"""Keeps the model from searching the web, since a search is billed apart from tokens and no budget can count it.

A request that offers the tool is first sent with `tool_choice: none`. Where the server takes that, the tool is left
out of each request in which the model could call it. Where it does not, requests go as they were written, so that
the refusal shows.
"""

from dataclasses import replace

from wirecheck.experiment.calls import Call, Reply
from wirecheck.wire.jsontext import as_dict, as_list, as_str, to_json_text
from wirecheck.wire.modes import RESPONSES

_ABOUT_TOOLS = ("tools", "tool_choice", "parallel_tool_calls")


class WebSearch:
    def __init__(self) -> None:
        self._accepted: set[str] = set()

    def trial_for(self, call: Call) -> Call | None:
        """Returns the request that shows whether the server takes this call's search tool, while that is unknown."""
        offer = _offer_in(call)
        return call.plus(tool_choice="none") if offer and offer not in self._accepted else None

    def note_accepted(self, call: Call) -> None:
        if offer := _offer_in(call):
            self._accepted.add(offer)

    def withheld(self, call: Call) -> Call:
        """Returns the call as it is to be sent."""
        if _offer_in(call) not in self._accepted:
            return call
        if others := [tool for tool in call.fields["tools"] if not _is_search(tool)]:
            return replace(call, body=call.fields | {"tools": others})
        return call.minus(*_ABOUT_TOOLS)


def has_search(trial: Reply) -> bool:
    """GPT-5 has been reported to refuse any tool_choice but auto beside the tool, which shows that it has the tool."""
    if error := trial.reading.error:
        return error.param == "tool_choice" and "web_search" in error.message
    return trial.reading.ok


def _offer_in(call: Call) -> str:
    """Is equal for the calls of one mode that leave the model free to use the same search tool, and else empty."""
    fields = call.fields
    if call.path != RESPONSES.dialect.path or fields.get("tool_choice") not in (None, "auto", "required"):
        return ""
    tools = [tool for tool in as_list(fields.get("tools")) if _is_search(tool)]
    return to_json_text([bool(fields.get("stream")), tools]) if tools else ""


def _is_search(tool: object) -> bool:
    return as_str(as_dict(tool).get("type")).startswith("web_search")
