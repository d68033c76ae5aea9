"""Sends a client's requests in one mode: as the client would, or with what it takes to measure the reply."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from wirecheck.contracts.own_requests import call_for, in_mode
from wirecheck.contracts.profiles.conversation import Conversation, declaration, filled
from wirecheck.contracts.profiles.sketching import Body, items_key, kind_of, traits
from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.outcome import Concluded, Outcome, broken, failure_of, inconclusive, rejected, skipped
from wirecheck.experiment.prompts import HELLO
from wirecheck.experiment.shrinking import shrink
from wirecheck.experiment.trial import SHORT, Trial
from wirecheck.experiment.validity import repaired
from wirecheck.wire.errors import ErrorKind
from wirecheck.wire.jsontext import as_dict, as_list, as_str
from wirecheck.wire.modes import LIMIT_FIELDS
from wirecheck.wire.reading import Api
from wirecheck.wire.vocabulary import Verdict

_MOST_SHRINKING = 28
_SPOKEN = ("system", "developer", "user", "assistant")
_PLAIN_KEYS = ("type", "role", "content", "name", "function", "call_id", "tool_call_id", "arguments", "output", "text")


def is_answer(reply: Reply) -> bool:
    """Whether a client could get anything out of it. Which faults of form it survives is for the rules to say."""
    said = reply.first.text or reply.calls or reply.first.refusal or reply.usable
    return bool(said) and not (reply.reading.error or reply.reading.over_limit or reply.throttled)


@dataclass
class Session:
    trial: Trial
    talk: Conversation
    streamed: bool
    stands_on: str
    """The id of the step that answers for the first request."""
    retries: bool = True

    def call(self, body: Body, *, full: bool = False, streamed: bool | None = None) -> Call:
        streamed = self.streamed if streamed is None else streamed
        body = in_mode(filled(body, full=full) | {"stream": True}, streamed)
        return replace(call_for(self.trial, self.trial.mode.api, body), retried=self.retries)

    async def as_client(self, body: Body) -> Reply:
        """An answer, or else the verdict, with the least request that is refused in the same way."""
        reply = await self.trial.ask(call := self.call(body))
        if is_answer(reply):
            return reply
        raise Concluded(await self._refusal(call, reply))

    async def given(self, body: Body) -> Reply:
        """An answer to a request that another step answers for."""
        if not is_answer(reply := await self.trial.ask(self.call(body), control=True)):
            raise Concluded(skipped("needs", reply, cause=self.stands_on, needed=self.stands_on))
        # A flaw that outlasted the retries is in every reply, and would only treble the cost.
        self.retries = self.retries and not reply.should_retry
        return reply

    async def measured(self, body: Body, limit: int = SHORT, *, streamed: bool | None = None) -> Reply:
        """Greedy, limited and counted, as far as the server takes that. The reply may be unusable."""
        known = self.trial.call(self.trial.prompt(HELLO, limit)).fields
        settings = {key: value for key, value in known.items() if key not in ("model", "stream", self.talk.key)}
        own = {key: value for key, value in body.items() if key not in LIMIT_FIELDS}
        counted = {"stream_options": {"include_usage": True}} if self.trial.mode.api is Api.CHAT else {}
        for each in (own | settings | counted, own | settings, body):
            reply = await self.trial.ask(self.call(each, streamed=streamed), control=True)
            if not reply.reading.error or reply.retryable:
                break
        return reply

    async def _refusal(self, call: Call, reply: Reply) -> Outcome:
        error, control = reply.reading.error, await self.trial.ask(await self.trial.plain_call(), control=True)
        if reply.throttled:
            return failure_of(reply)
        if error and control.retryable:
            return inconclusive("control_failed", control, failure=control.failure)
        if error and error.kind is ErrorKind.CONTEXT_LENGTH and not any(key in call.fields for key in LIMIT_FIELDS):
            return rejected("window_too_small", reply, failure=reply.failure)
        if not error:
            return failure_of(reply)
        causes = [await self._least(call, reply)]
        # A second cause would otherwise come to light only once the first is mended.
        if (rest := _without(call.fields, _parts_of(_sent(causes[0])))) != call.fields:
            with suppress(Concluded):
                again = await self.trial.ask(other := Call(call.path, rest, retried=False), control=True)
                causes += [await self._least(other, again)] if again.status == reply.status else []
        self.trial.cite({each.position: False for each in causes})
        found = [_parts_of(_sent(each)) for each in causes]
        facts: dict[str, Any] = {key: [*dict.fromkeys(n for each in found for n in each[key])] for key in found[0]}
        del facts["others"]
        names = "; and for ".join(", ".join(each["fields"] + each["others"]) or "any request" for each in found)
        judge = rejected if failure_of(reply).verdict is Verdict.REJECTED else broken
        return judge(
            "refused_for", *causes, reply, parts=names, failure=causes[0].failure, status=reply.status, **facts
        )

    async def _least(self, call: Call, refused: Reply) -> Reply:
        least, tries, key = refused, 0, self.talk.key

        async def is_refused(body: Body) -> bool:
            nonlocal least, tries
            if (tries := tries + 1) > _MOST_SHRINKING:
                return False
            reply = await self.trial.ask(Call(call.path, body, retried=False), control=True)
            least = reply if _complaint(reply) == _complaint(refused) else least
            return least is reply

        def plainly(body: Body, keep: Callable[[Body], object]) -> Body:
            kept = [item for item in map(as_dict, as_list(body.get(key))) if keep(item)]
            return body | {key: [{"role": "user", "content": HELLO}, *kept]}

        # Unstreamed, both modes share the requests that find the cause; and so do requests with the same cause.
        shortcuts: list[Callable[[Body], Body]] = [
            lambda body: in_mode(body, False),
            lambda body: plainly(body, lambda _: False),
            lambda body: plainly(body, lambda item: kind_of(item) not in _SPOKEN or item.get("tool_calls")),
            self._known_like,
        ]
        with suppress(Concluded):
            body = call.fields
            for simpler in shortcuts:
                body = candidate if (candidate := simpler(body)) != body and await is_refused(candidate) else body
            await shrink(body, is_refused)
        return least

    def _known_like(self, body: Body) -> Body:
        """The least request that was refused so far, of those that have nothing which this one lacks."""
        own, replies = traits(body), self.trial.context.transport.replies
        refused = (each.call.fields for each in replies if each.call and not each.call.retried and each.reading.error)
        return min((each for each in refused if traits(each) <= own), key=lambda each: len(str(each)), default=body)


def _sent(reply: Reply) -> Body:
    return reply.call.fields if reply.call else {}


def _without(body: Body, parts: dict[str, list[str]]) -> Body:
    """Less those fields, and those tools and items that are not the common ones."""
    kinds = {*parts["tool_types"], *parts["item_types"]} - {*_SPOKEN, "function", "tool"}
    fields = {name.partition(".")[0] for name in parts["fields"]} - {"stream"}
    rest = {
        key: [each for each in value if kind_of(each) not in kinds] if isinstance(value, list) else value
        for key, value in body.items()
        if key not in fields
    }
    return repaired(rest, body) or body


def _complaint(reply: Reply) -> object:
    """Less the positions and counts, which move as a request shrinks."""
    error = reply.reading.error
    return error and (reply.status, re.sub(r"\d+", "", error.message)[:80])


def _parts_of(body: Body) -> dict[str, Any]:
    """What a request has beyond a user's message."""
    key = items_key(body)
    tools, items = [*map(as_dict, as_list(body.get("tools")))], [*map(as_dict, as_list(body.get(key)))]
    fields = [
        f"{name}.{next(iter(value))}" if isinstance(value, dict) and len(value) == 1 else name
        for name, value in body.items()
        if name not in ("model", "tools", key) and (name != "stream" or "stream_options" not in body)
    ]
    others = [*(_tool_in_words(tool) for tool in tools), *(text for item in items for text in _item_in_words(item))]
    return {
        "fields": fields,
        "tool_types": sorted(set(map(kind_of, tools))),
        "item_types": sorted(set(map(kind_of, items)) - {"user"}),
        "others": list(dict.fromkeys(others)),
    }


def _tool_in_words(tool: Body) -> str:
    name = as_str(declaration(tool).get("name"))
    keys = ", ".join(dict.fromkeys(_keys(tool))) if kind_of(tool) == "function" else ""
    return f"the {kind_of(tool)} tool {name}".strip() + (f" with {keys}" if keys else "")


def _item_in_words(item: Body) -> Iterator[str]:
    parts = ["content in parts"] * isinstance(item.get("content"), list)
    empty = ["no content"] * ("content" in item and not item["content"])
    keys = [key for key in _keys(item) if key != "id" or "id" in item] if "tools" not in item else []
    extras = ", ".join(dict.fromkeys([*parts, *empty, *["tool_calls"] * ("tool_calls" in item), *keys]))
    if extras or kind_of(item) != "user":
        noun = "message" if kind_of(item) == item.get("role") else "item"
        yield f"the {kind_of(item)} {noun}" + (f" with {extras}" if extras else "")


def _keys(value: object, by_name: bool = False) -> Iterator[str]:
    for inner in as_list(value):
        yield from _keys(inner)
    for key, inner in as_dict(value).items():
        if not by_name and key not in (*_PLAIN_KEYS, "parameters", "properties", "tool_calls"):
            yield key
        yield from _keys(inner, not by_name and key == "properties")
