"""The old `functions` form of a request, written with tools."""

from typing import Any

from wirecheck.wire.jsontext import as_dict, as_list

Json = dict[str, Any]


def uses_functions(body: Json) -> bool:
    messages = map(as_dict, as_list(body.get("messages")))
    in_history = any(message.get("function_call") or message.get("role") == "function" for message in messages)
    return not body.get("tools") and (bool(as_list(body.get("functions"))) or in_history)


def with_tools(body: Json) -> Json:
    modern = {name: value for name, value in body.items() if name not in ("functions", "function_call")}
    if functions := as_list(body.get("functions")):
        modern["tools"] = [{"type": "function", "function": function} for function in functions]
        if choice := body.get("function_call"):
            modern["tool_choice"] = {"type": "function", "function": choice} if isinstance(choice, dict) else choice
    if isinstance(body.get("messages"), list):
        modern["messages"] = _history(body["messages"])
    return modern


def _history(messages: list[Any]) -> list[Any]:
    history, call_id = [], ""
    for position, message in enumerate(messages):
        if function := as_dict(message).get("function_call"):
            # The same in every turn, to keep the prompt cacheable; nine characters, as Mistral's templates demand.
            call_id = f"call{position:05}"
            call = {"id": call_id, "type": "function", "function": function}
            message = {name: message[name] for name in message if name != "function_call"} | {"tool_calls": [call]}
        elif as_dict(message).get("role") == "function":
            message = {"role": "tool", "tool_call_id": call_id, "content": message.get("content") or ""}
        history.append(message)
    return history
