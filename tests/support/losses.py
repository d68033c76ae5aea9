"""The mock, made to lose any feature in any one mode. It knows a feature only by its declaration."""

import json
from contextlib import suppress

from tests.support.endpoints import KEY
from wirecheck.engine.check import run_check
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.experiment.declaration import EXAMPLE, HONOURED, REJECTED
from wirecheck.hosting.asgi import read_body, send_reply
from wirecheck.hosting.server import running
from wirecheck.mock import injection
from wirecheck.mock.app import create_app
from wirecheck.probes.catalogue import FEATURES
from wirecheck.wire.apis.dialect import Inexpressible
from wirecheck.wire.apis.tool_kinds import tool_forms
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.modes import answer_of, mode_of, prompt_of
from wirecheck.wire.reading import Reading

_MANY_SEARCHES = 2_000_000
"""Tokens. Each of some fifty losses in one run takes a search of its own."""
FAILURE = json.dumps({"error": {"message": "no", "type": "invalid_request_error"}}).encode()


def needs_thinking(check):
    return check.probe.id in (
        "tools.reasoning_sent_back",
        "responses.reasoning_summary",
        "responses.encrypted_reasoning",
    )


def is_silent(check):
    """Where leaving the feature out has an effect to see, the mock does that. Otherwise it fails the request."""
    return check.probe.expects(check.mode) in (HONOURED, REJECTED) and not check.case.use.shows


def without(check, body):
    """Changes only the fields that the feature is written in."""
    if '"type": "compaction' in json.dumps(body):
        return body  # A prompt has no such item, so writing it again would lose that too.
    mode = check.mode
    prompt = mode.dialect.decode(body)
    if tool_forms(mode.api).keys() & set(check.case.use.add(EXAMPLE).forms):
        # A form that is only tested for acceptance sees the same tool, and would write it back.
        prompt = prompt.but(forms=tuple(name for name in prompt.forms if not mode.dialect.forms[name].layer))
    if any(form.layer == "tools" and form.write(body) != body for form in map(mode.dialect.forms.get, prompt.forms)):
        return body  # Such a form adds a tool or a turn of its own, which would be written twice.
    bare = check.case.use.remove(prompt)
    if bare.limit is None and not mode.expresses(bare):
        bare = bare.but(limit=512)  # The API demands one.
    with suppress(Inexpressible):
        old, new = (mode.dialect.encode(each, "", streamed=mode.streamed) for each in (prompt, bare))
        if any(value == [] != body.get(name) for name, value in old.items()):
            return body  # A mistake made on purpose.
        changed = {name for name in (*old, *new) if old.get(name) != new.get(name)}
        return {name: value for name, value in body.items() if name not in changed} | {
            name: new[name] for name in changed if name in new
        }
    return body


def losing(checks):
    faults = ["thinks-aloud"] if any(map(needs_thinking, checks)) else []
    # Another mock shows what the answer would be, since asking twice would warm the cache.
    mock, preview = (create_app(faults, api_key=KEY, seed=1, token_delay=0) for _ in range(2))

    async def app(scope, receive, send):
        raw = await read_body(receive)
        asked = Reading(Exchange(Request(scope["method"], scope["path"], {}, raw), Response()))
        for check in (check for check in checks if check.mode is mode_of(asked) and asked.request):
            use = check.case.use
            if not use.is_in(prompt := prompt_of(asked)):
                continue
            if is_silent(check):
                raw = json.dumps(without(check, json.loads(raw))).encode()
            elif not use.shows or use.is_in(prompt, answer_of(await injection.obtain(preview, scope, raw))):
                return await send_reply(send, 200, {"content-type": "application/json"}, FAILURE)
        return await mock(scope, injection.replaying(raw, receive), send)

    return app


def run_losing(checks, only=("*",), **options):
    only = ("tools.round_trip", "params.defaults") if any(map(needs_thinking, checks)) else only
    # A deep probe, or a deep part, runs when it is named.
    only = (*only, *(check.probe.id for check in checks), *(str(check.id) for check in checks if check.case.deep))
    with running(losing(checks)) as url:
        # One request at a time, so that the mock's seed gives each sample the same chance in every run.
        chosen = Options(only, ("stream.buffering",), concurrency=1, budget=_MANY_SEARCHES, **options)
        return run_check(Target(url, "mock-1", KEY, use_proxy=False), chosen)


def overlap(first, second):
    """Whether one feature is a kind of the other, or lies inside it, so that losing one does lose the other."""

    def takes_with_it(one, other):
        prompt = other.add(EXAMPLE)
        return one.is_in(prompt) and not (other.is_in(one.remove(prompt)) and one.is_in(other.remove(prompt)))

    return takes_with_it(first, second) or takes_with_it(second, first)


def _is_part_of_a_loss(result, lost):
    case = FEATURES[result.feature].cases[result.part] if result.feature in FEATURES else None
    return any(
        result.mode in ("", check.mode.name)
        and (check.probe.id in (result.feature, result.cause) or (case and overlap(check.case.use, case.use)))
        for check in lost
    )


def _accused(run):
    """Each once: not the wholes and the older ids that repeat them."""
    differing = (result for result in run.results if result.differs)
    return [r for r in differing if r.feature not in FEATURES or (r.mode and r.part in FEATURES[r.feature].cases)]


def others_accused(lost, run):
    # Nothing is lost on the route that counts tokens, so its count really does differ.
    others = (result for result in _accused(run) if result.id != "anthropic.count_tokens")
    return [result for result in others if not _is_part_of_a_loss(result, lost)]


def is_named(check, run):
    """Where the mock cannot lose it without losing what it stands on, that is named instead."""
    result = run.result(str(check.id))
    prerequisites = (each for each in _accused(run) if each.feature == result.cause and each.mode == result.mode)
    return result.differs or any(_is_part_of_a_loss(each, [check]) for each in prerequisites)
