"""Rules on log probabilities."""

from collections.abc import Iterator
from typing import Any

from wirecheck.rules.asked import answers, generated, ran_to_its_end, stop_strings
from wirecheck.rules.rule import ERROR, WARNING, Hit, Scope, declare, examines
from wirecheck.rules.shapes import FIELD_PROBLEMS, NULL, Grades, misfits
from wirecheck.wire.apis.chat.choice import Choice
from wirecheck.wire.jsontext import as_dict, as_list, as_str, as_whole_number
from wirecheck.wire.reading import Reading
from wirecheck.wire.thinking import without_thinking

ABSENT = declare(
    "params.logprobs_absent",
    ERROR,
    "Log probabilities were asked for, and none came",
    "The request succeeded, but code that scores or classifies by `logprobs.content` finds null.",
    "Check for null before use.",
    "Return an entry for each token or refuse with 400.",
    summary="`logprobs` is true, and the answer has none",
    modes="chat*",
    needs="params.logprobs",
)
UNASKED = declare(
    "params.logprobs_unasked",
    WARNING,
    "Log probabilities came though none were asked for",
    "They make the reply many times larger.",
    "Ignore them.",
    "Send `logprobs: null` unless the request has `logprobs: true`.",
    summary="the request has no `logprobs: true`",
    modes="chat*",
    needs="endpoint.chat",
)
TOP_COUNT = declare(
    "params.top_logprobs_count",
    WARNING,
    "The number of alternatives is not `top_logprobs`",
    "A rare token may have fewer alternatives. But here no token has as many as were asked for, or some token has "
    "more.",
    "Do not rely on the length of the list.",
    "Return as many as asked or refuse with 400.",
    summary="`top_logprobs` is {asked}, and the longest list has {most}",
    modes="chat*",
    needs="params.top_logprobs",
)
SHAPE = declare(
    "params.logprobs_shape",
    WARNING,
    "Log probabilities are not in OpenAI's form",
    "`logprobs.content` is an array whose entries have `token`, `logprob`, `bytes` and `top_logprobs`.",
    "Read `token` and `logprob` alone.",
    "Send that form, and not the one of the old Completions API.",
    summary=FIELD_PROBLEMS,
    modes="chat*",
    needs="params.logprobs",
)
WRONG = declare(
    "params.logprobs_wrong",
    WARNING,
    "Log probabilities are invalid or do not match the answer",
    "A log probability is at most 0, alternatives come most likely first, `bytes` encode the token, and the tokens "
    "spell the text.",
    "Estimate confidence from several samples.",
    "Send natural logarithms, one entry for each token of the answer.",
    summary={
        "above_zero": "a log probability is {logprob:json}, above 0",
        "order": "the alternatives are not in order of likelihood",
        "bytes": "`bytes` do not encode the token {token:q}",
        "spelling": "the tokens spell {spelled:json}, and the text is {text:json}",
    },
    modes="chat*",
    needs="params.logprobs",
    reads_content=True,
)

_FIELDS = Grades(SHAPE, SHAPE, SHAPE)
_TOKEN = {
    "token": _FIELDS.required(str, may_be_empty=True),
    "logprob": _FIELDS.required(float, int),
    "bytes": _FIELDS.required(list, NULL, items=_FIELDS.required(int)),
}
_ENTRY = _TOKEN | {"top_logprobs": _FIELDS.required(list, items=_FIELDS.objects(_TOKEN))}
_CHOICE = {
    "logprobs": _FIELDS.optional(dict, fields={"content": _FIELDS.optional(list, items=_FIELDS.objects(_ENTRY))})
}
_ROUNDING = 1e-3


@examines(Scope.CHAT)
def shape(reading: Reading) -> Iterator[Hit]:
    if reading.streamed:
        for index, deltas in reading.deltas.items():
            for event, choice, _ in deltas:
                if choice.get("logprobs") is not None:
                    yield from misfits(choice, _CHOICE, event, f"$.choices[{index}]")
    for position, entry in enumerate(as_list(as_dict(reading.json).get("choices"))):
        yield from misfits(as_dict(entry), _CHOICE, path=f"$.choices[{position}]")


@examines(Scope.CHAT)
def as_asked(reading: Reading) -> Iterator[Hit]:
    asked, top = reading.request.get("logprobs"), as_whole_number(reading.request.get("top_logprobs"))
    for choice_path, choice in answers(reading):
        path = f"{choice_path}.logprobs"
        if not choice.logprobs:
            if asked is True and without_thinking(choice.text) and not choice.tool_calls and ran_to_its_end(reading):
                yield ABSENT.hit(path)
        elif not asked and not top:
            if reading.request:
                yield UNASKED.hit(path)
        elif (
            top is not None
            and (most := max(len(as_list(entry.get("top_logprobs"))) for entry in choice.logprobs)) != top
        ):
            yield TOP_COUNT.hit(path, asked=top, most=most)


@examines(Scope.CHAT)
def values(reading: Reading) -> Iterator[Hit]:
    for path, choice in answers(reading):
        for position, entry in enumerate(choice.logprobs):
            if hit := _wrong_entry(entry, f"{path}.logprobs.content[{position}]"):
                yield hit
                return
        if choice.logprobs and ran_to_its_end(reading) and not stop_strings(reading.request):
            yield from _spelling(choice, without_thinking(generated(reading, choice)), path)


def _wrong_entry(entry: dict[str, Any], path: str) -> Hit | None:
    scores = [as_dict(candidate).get("logprob") for candidate in (entry, *as_list(entry.get("top_logprobs")))]
    numbers = [score for score in scores if isinstance(score, int | float)]
    if len(numbers) < len(scores):
        return None
    if max(numbers) > _ROUNDING:
        return WRONG.hit_as("above_zero", path, logprob=max(numbers))
    if numbers[1:] != sorted(numbers[1:], reverse=True):
        return WRONG.hit_as("order", path)
    token, encoded = as_str(entry.get("token")), entry.get("bytes")
    # Part of a character has no text of its own, and servers spell it as they like.
    if (
        token.isascii()
        and token.isalnum()
        and isinstance(encoded, list)
        and all(type(byte) is int and byte < 128 for byte in encoded)
        and encoded != list(token.encode())
    ):
        return WRONG.hit_as("bytes", path, token=token)
    return None


def _spelling(choice: Choice, text: str, path: str) -> Iterator[Hit]:
    """Tokens may also cover reasoning and the end of the turn, and mark spaces in their own way."""
    spelled = "".join(as_str(entry.get("token")) for entry in choice.logprobs)
    if text.isascii() and _letters(text) not in _letters(spelled):
        yield WRONG.hit_as("spelling", f"{path}.logprobs", spelled=spelled, text=text)


def _letters(text: str) -> bytes:
    return bytes(byte for byte in text.encode("ascii", "ignore") if chr(byte).isalpha())
