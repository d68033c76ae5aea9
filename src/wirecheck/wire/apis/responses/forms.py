"""The ways in which clients write one and the same Responses request."""

from wirecheck.wire.apis.dialect import COMMON_FORMS, Body, Form, labelled, null_for, spelled_out
from wirecheck.wire.jsontext import as_dict, as_list


def _replayed(body: Body) -> Body:
    """An earlier output item goes back whole, as the Agents SDK sends it."""

    def whole(number: int, item: Body) -> Body:
        content = item["content"]
        parts = content if isinstance(content, list) else [{"type": "output_text", "text": content}]
        return item | {
            "type": "message",
            "id": f"msg_{number:04}",
            "status": "completed",
            "content": [part | {"annotations": []} for part in parts],
        }

    items = enumerate(body["input"])
    return body | {"input": [whole(at, item) if item.get("role") == "assistant" else item for at, item in items]}


FORMS = COMMON_FORMS | {
    "text_format": spelled_out("text", {"format": {"type": "text"}}),
    "include": spelled_out("include", []),
    "truncation": spelled_out("truncation", "disabled"),
    "metadata": labelled("metadata", {"purpose": "test"}),
    "nulls": null_for("previous_response_id", "instructions"),
    "replayed_item": Form(
        _replayed,
        lambda body: any(
            item.get("role") == "assistant" and item.get("id") for item in map(as_dict, as_list(body.get("input")))
        ),
    ),
}
