"""Released ids that name what is now a feature in one mode. They are still given, and keep their meaning."""

from collections.abc import Mapping

_UNSTREAMED_AND_STREAMED = {
    "params.max_tokens": "",
    "params.max_completion_tokens": "",
    "params.stop": ".list",
    "params.logprobs": "",
    "params.n": "",
    "tools.truncated": "",
    "tools.no_arguments": "",
}
_RESPONSES_DEFAULTS = ("stream_false", "include", "metadata", "text_format", "truncation", "nulls", "replayed_item")

ALIASES: Mapping[str, str] = {
    **{
        f"{feature}.{name}": f"{feature}{part}@{mode}"
        for feature, part in _UNSTREAMED_AND_STREAMED.items()
        for name, mode in (("unstreamed", "chat"), ("streamed", "chat-stream"))
    },
    "messages.intact.streamed": "messages.system@chat-stream",
    "structured.streamed": "structured.json_schema@chat-stream",
    "tools.streamed": "tools.call@chat-stream",
    "tools.streamed_parallel": "tools.parallel@chat-stream",
    "responses.max_output_tokens.unstreamed": "params.max_tokens@responses",
    "responses.max_output_tokens.streamed": "params.max_tokens@responses-stream",
    "responses.json_schema": "structured.json_schema@responses",
    "responses.defaults.store_false": "params.store@responses",
    **{f"responses.defaults.{name}": f"params.defaults.{name}@responses" for name in _RESPONSES_DEFAULTS},
    "responses.tool_choice": "tools.choice_named@responses",
    "responses.history.plain": "messages.history.user@responses",
    "responses.history.typed": "messages.text_parts.assistant@responses",
    "responses.history.developer": "messages.developer@responses",
    "responses.tools": "tools.call@responses",
    "responses.round_trip": "tools.round_trip@responses",
}
"""An alias that is a part, under an id that no probe has, makes that id the worst of its parts."""
