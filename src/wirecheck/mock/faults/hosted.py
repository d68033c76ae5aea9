"""What hosted endpoints do beside answering: rules on fields, and conditions that change during a run."""

import json
import time
from collections import deque
from copy import deepcopy

from wirecheck.mock.api.errors import Answered, Refusal, envelope
from wirecheck.mock.call import Hook, MockCall, MockReply, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import EVERY_ROUTE, GENERATING, at, fails
from wirecheck.mock.model import words
from wirecheck.mock.model.cache import Recent
from wirecheck.mock.model.job import TextPiece, Turn

personality, fault = declaring("endpoint", "personality"), declaring("endpoint")

_SERVED = 60
_LOADING_SECONDS = 2.0
_A_MINUTE = 15

personality(
    "least-limit-16",
    "Refuses a limit below 16, without saying why.",
    fails(lambda call: (call.job.limit or 16) < 16, "The provider returned an error."),
    decides="the least limit",
)
personality(
    "least-limit-64",
    "Refuses a limit below 64, without saying why.",
    fails(lambda call: (call.job.limit or 64) < 64, "The provider returned an error.", apis=GENERATING),
    decides="the least limit",
)
personality(
    "temperature-excludes-top-p",
    "Refuses temperature and top_p together.",
    fails(
        lambda call: None not in (call.body.get("temperature"), call.body.get("top_p")),
        "Give only one of temperature and top_p.",
        apis=GENERATING,
    ),
)
personality(
    "sampling-within-0-and-1",
    "Accepts a temperature and a top_p only above 0 and up to 1.",
    fails(
        lambda call: not (0 < call.job.sampling.temperature <= 1 and call.job.sampling.top_p > 0),
        "A sampling parameter is out of range.",
        apis=GENERATING,
    ),
)


def _cache(call: MockCall) -> tuple[Recent[str, MockReply], str]:
    return call.memory.setdefault("response-cache", Recent(1_024)), call.path + json.dumps(call.sent, sort_keys=True)


@at(Stage.REQUEST, GENERATING)
def _answers_from_cache(call: MockCall) -> None:
    replies, key = _cache(call)
    if reply := replies.get(key):
        raise Answered(deepcopy(reply))


@personality(
    "response-cache", "Repeats the reply to a request that it has seen, including its id.", _answers_from_cache
)
@at(Stage.REPLY, GENERATING)
def _(call: MockCall) -> None:
    replies, key = _cache(call)
    if call.reply.status == 200 and call.outcome.choices:
        replies.put(key, deepcopy(MockReply(200, call.reply.body, call.reply.events)))


@personality("cache-hides-itself", "Gives each chat reply a new id, even one that comes from a cache.")
@at(Stage.REPLY)
def _(call: MockCall) -> None:
    identifier = call.hex_id("chatcmpl-", 29)
    for data in parts.objects(call) if call.reply.status == 200 else ():
        data["id"] = identifier


@personality("hidden-prompt-varies", "Puts 1 to 12 words of its own before each prompt, different words each time.")
@at(Stage.JOB, GENERATING)
def _(call: MockCall) -> None:
    call.job.turns.insert(0, Turn("context", " ".join(call.random.choices(words.STORY, k=call.random.randint(1, 12)))))


@at(Stage.REQUEST, GENERATING)
def _picks_a_backend(call: MockCall) -> None:
    call.headers["backend"] = call.random.choice(("north", "south"))
    for name in ("top_p", "stop") if call.headers["backend"] == "south" else ():
        call.body.pop(name, None)


@at(Stage.JOB, GENERATING)
def _has_its_own_template(call: MockCall) -> None:
    if call.headers.get("backend") == "south":
        call.job.turns.insert(0, Turn("context", "Knowledge ends last year."))


@personality(
    "several-backends",
    "Two backends answer at random, and name themselves in provider. One has another template, and ignores top_p and "
    "stop.",
    _picks_a_backend,
    _has_its_own_template,
)
@at(Stage.REPLY, GENERATING)
def _(call: MockCall) -> None:
    for data in (parts.responses(call) or parts.objects(call)) if call.outcome.choices else ():
        data["provider"] = call.headers.get("backend")


@personality("model-loading", f"Answers 503 for {_LOADING_SECONDS:g} seconds from its first request.")
@at(Stage.ARRIVAL, EVERY_ROUTE)
def _(call: MockCall) -> None:
    if time.monotonic() - call.memory.setdefault("model-loading", time.monotonic()) < _LOADING_SECONDS:
        raise Refusal("Loading model", status=503)


@fault("fifteen-a-minute", f"Accepts {_A_MINUTE} requests in any minute. The rest get a 429 with no retry-after.")
@at(Stage.ARRIVAL, EVERY_ROUTE)
def _(call: MockCall) -> None:
    accepted, now = call.memory.setdefault("fifteen-a-minute", deque(maxlen=_A_MINUTE)), time.monotonic()
    if len(accepted) == _A_MINUTE and now - accepted[0] < 60:
        raise Refusal("Too many requests.", code="rate_limit_exceeded", status=429)
    accepted.append(now)


def _ends_in(status: int, message: str, code: str | None = None) -> Hook:
    @at(Stage.ARRIVAL, (*GENERATING, "embeddings"))
    def hook(call: MockCall) -> None:
        if call.number > _SERVED:
            raise Answered(MockReply(status, envelope(message, code=code, status=status)))

    return hook


@at(Stage.OUTCOME, GENERATING)
def _says_so_in_the_text(call: MockCall) -> None:
    for choice in call.outcome.choices if call.number > _SERVED else ():
        choice.pieces, choice.calls, choice.cut = [TextPiece("Your balance is empty. Please add to it.")], [], False


for _name, _what, _hook in (
    ("credit-runs-out", "a 429 with insufficient_quota", _ends_in(429, "No credit is left.", "insufficient_quota")),
    ("credit-runs-out-as-400", "a plain 400", _ends_in(400, "The balance is too low.")),
    ("credit-runs-out-as-text", "a 200 whose text asks for money", _says_so_in_the_text),
    ("key-revoked", "a 401", _ends_in(401, "The key is not valid.", "invalid_api_key")),
):
    fault(_name, f"After {_SERVED} requests, each gets {_what}.", _hook, decides="the end of access")
