"""Probes of a stored response: fetching it, listing its input, and deleting it."""

from dataclasses import replace
from typing import Any
from urllib.parse import quote

from wirecheck.experiment.calls import Call, Reply, ReplyState
from wirecheck.experiment.declaration import Spend, Tier, probe
from wirecheck.experiment.outcome import Outcome, altered, honoured, ignored, inconclusive, lacking
from wirecheck.experiment.prompts import NOTE, QUESTION, to_copy
from wirecheck.experiment.trial import Trial
from wirecheck.probes.witness.counting import SLACK, gain, says_canary
from wirecheck.wire.jsontext import as_dict, as_list, to_json_text
from wirecheck.wire.modes import RESPONSES

_SETTLING = 2.0
"""Seconds for a deletion to reach every copy of a store."""


async def _stored(trial: Trial, text: str) -> tuple[Reply, str]:
    """A response that no cache can hold, and its path."""
    reply = await trial.observe(trial.stored(trial.prompt(f"{text} {trial.unseen}")))
    identifier = reply.to_send_back.id
    # An id with two dots could make the path of something else.
    if not identifier.strip(".") or ".." in identifier or not identifier.isprintable():
        raise lacking("responses.basic", reply)
    return reply, f"{RESPONSES.dialect.path}/{quote(identifier, safe='')}"


async def _treat(trial: Trial, call: Call, stored: Reply) -> Reply:
    return await trial.treat(call, control=stored.call)


def _substance(reply: Reply) -> dict[str, Any]:
    """What an application reads. A server may write the settings in another way when it is asked later."""
    items = [as_dict(item) for item in as_list(reply.body.get("output"))]
    usage = as_dict(reply.body.get("usage"))
    return {
        "id": reply.body.get("id"),
        "status": reply.body.get("status"),
        "items": [(item.get("type"), item.get("id")) for item in items],
        "text": [as_dict(part).get("text") for item in items for part in as_list(item.get("content"))],
        "usage": [usage.get(name) for name in ("input_tokens", "output_tokens")],
    }


@probe(
    "responses.fetch",
    "Does fetching a stored response return the original response?",
    impact="An application that keeps only the id, or polls for a result, cannot get the answer again.",
    remedy="Keep each response yourself.",
    fix="Answer `GET /responses/ID` with the response as it was returned.",
    perishable=True,
)
async def fetch(trial: Trial) -> Outcome:
    """Make a response and fetch it. Compare the id, the status, the items, the text and the counts."""
    stored, path = await _stored(trial, to_copy("good morning"))
    fetched = await _treat(trial, Call(path, method="GET"), stored)
    ours, theirs = _substance(stored), _substance(fetched)
    if differing := [name for name in ours if ours[name] != theirs[name]]:
        return altered("fetched_differs", fetched, stored, parts=differing)
    return honoured("fetched_equal", fetched, stored)


@probe(
    "responses.input_items",
    "Is the input of a stored response listed?",
    impact="An application cannot rebuild a conversation from its stored responses.",
    remedy="Keep each input yourself.",
    fix="Answer `GET /responses/ID/input_items` with a list of the items that were sent.",
    perishable=True,
    tier=Tier.DEEP,
    likely=Spend(2, 40, 20),
)
async def input_items(trial: Trial) -> Outcome:
    """Make a response, and look for its one message in the list."""
    stored, path = await _stored(trial, to_copy("good morning"))
    listed = await _treat(trial, Call(f"{path}/input_items", method="GET"), stored)
    items, sent = as_list(listed.body.get("data")), stored.prompt.messages[0].text
    if any(as_dict(item).get("role") == "user" and sent in to_json_text(item) for item in items):
        return honoured("input_listed", listed, stored)
    return ignored("input_not_listed", listed, stored, items=len(items))


async def _remembers(trial: Trial, reply: Reply) -> bool:
    if reply.failure:
        return False
    return says_canary(reply) or ((await gain(trial, reply, reply.prompt.but(previous_id=None)))[0] or 0) > SLACK


async def _after_deletion(trial: Trial, call: Call) -> Reply:
    reply = await trial.ask(call, "deleted")
    return reply if reply.failure else await trial.ask(replace(call, pause=_SETTLING), "deleted some time ago")


@probe(
    "responses.delete",
    "Is a deleted response really removed?",
    impact="Data that a user asked to have removed stays at the provider.",
    remedy="Send `store: false`, and the whole history in each request.",
    fix="On `DELETE /responses/ID`, remove the response. Then refuse to fetch it and to continue it.",
    perishable=True,
    tier=Tier.DEEP,
    likely=Spend(6, 200, 50),
)
async def delete(trial: Trial) -> Outcome:
    """Make a response with a code word, fetch it and continue it.

    Delete it. Each of those requests that worked before must now be refused.
    """
    stored, path = await _stored(trial, NOTE)
    fetching = Call(path, method="GET")
    before = await trial.ask(fetching, control=True)
    ways = {"fetch": fetching} if not before.failure and before.body.get("id") == stored.body.get("id") else {}
    continuing = trial.prompt(QUESTION, previous_id=stored.to_send_back.id)
    if await _remembers(trial, await trial.ask(continuing, control=True)):
        # Other words, so that no cache of replies answers.
        ways["continue"] = trial.call(continuing.reworded(QUESTION, f"Now tell me. {QUESTION}"))
    deletion = await _treat(trial, Call(path, method="DELETE"), stored)
    if not ways:
        raise lacking("responses.fetch", before)
    refusals = []
    for way, call in ways.items():
        reply = await _after_deletion(trial, call)
        if reply.state is ReplyState.REFUSED:
            refusals.append(reply)
        elif reply.failure:
            return inconclusive("deletion_unseen", reply, failure=reply.failure)
        elif reply.body.get("output") if way == "fetch" else await _remembers(trial, reply):
            return ignored("deleted_but_there", reply, deletion, stored, way=way)
        else:
            return altered("deleted_but_answered", reply, deletion, stored, way=way)
    return honoured("deleted_and_gone", *refusals, deletion, ways=" or ".join(ways))
