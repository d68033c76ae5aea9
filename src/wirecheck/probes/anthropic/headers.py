"""Keys, versions and betas on the way in, and the request id on the way out."""

from dataclasses import replace

from wirecheck.experiment.calls import Call, Key
from wirecheck.experiment.declaration import ACCEPTED, REJECTED, probe
from wirecheck.experiment.outcome import Outcome, accepted, altered, honoured, ignored, skipped
from wirecheck.experiment.trial import Trial
from wirecheck.probes.errors import refusal
from wirecheck.wire.apis.anthropic.dialect import NEW_VERSION
from wirecheck.wire.errors import request_id_header

KEY_HEADERS = {"x_api_key": "x-api-key", "bearer": "authorization"}
_BETAS = "claude-code-20250219,interleaved-thinking-2025-05-14,fine-grained-tool-streaming-2025-05-14"


async def least_call(trial: Trial) -> Call:
    return trial.call(await trial.cheap())


def in_new_version(call: Call) -> Call:
    return replace(call.minus("temperature"), headers=(("anthropic-version", NEW_VERSION),))


@probe(
    "anthropic.key_header",
    "Is the key accepted in either header?",
    tuple(KEY_HEADERS),
    impact="Some clients cannot authenticate. Anthropic's SDKs send x-api-key up to version 1. From version 2 they "
    "send Authorization, as Claude Code does.",
    remedy="Give the key as the SDK's api_key or auth_token, or as a default header, whichever is accepted.",
    fix="Accept the key in `x-api-key` and in `Authorization`.",
    expected=ACCEPTED,
)
async def key_header(trial: Trial) -> Outcome:
    """Repeat a request that works, with the key in that header alone."""
    plain, header = await least_call(trial), KEY_HEADERS[trial.part]
    reply = await trial.observe(plain)
    if reply.exchange.request.headers.keys() & KEY_HEADERS.values() != {header}:
        reply = await trial.treat(replace(plain, key_header=header), control=plain)
    if reply.exchange.request.headers.keys() & KEY_HEADERS.values() != {header}:
        return skipped("needs_key")
    return accepted("answered", reply, what=f"a key in {header}")


@probe(
    "anthropic.bad_key",
    "Is a wrong or missing key refused on this route?",
    ("wrong", "missing"),
    impact="Anyone can use this route if it accepts any key, even when other routes check the key. If it answers with "
    "a 5xx, SDKs retry a request that cannot succeed.",
    remedy="Keep the server off open networks.",
    fix="Answer a wrong or missing key with 401.",
    expected=REJECTED,
)
async def bad_key(trial: Trial) -> Outcome:
    """Repeat a request that works, with a made-up key and with none."""
    plain, key = await least_call(trial), Key.WRONG if trial.part == "wrong" else Key.NONE
    return await refusal(trial, replace(plain, key=key), plain, f"a request with a {trial.part} key")


@probe(
    "anthropic.versions",
    "Are the newer API version and the betas of coding agents accepted?",
    ("new", "beta"),
    impact="Every request from some clients fails. Version 2 of the official SDK always names the newer API version, "
    "and agents always send their beta headers.",
    remedy="Override the header in the client.",
    fix="Accept the version, and ignore a beta that is not known.",
    expected=ACCEPTED,
)
async def versions(trial: Trial) -> Outcome:
    """All other probes name the version 2023-06-01.

    Send one request under 2026-10-21, without sampling fields, and one with ?beta=true and an anthropic-beta header.
    """
    plain = await least_call(trial)
    if trial.part == "new":
        call, what = in_new_version(plain), f"the version {NEW_VERSION}"
    else:
        call, what = (
            replace(plain, path=f"{plain.path}?beta=true", headers=(("anthropic-beta", _BETAS),)),
            "a beta call",
        )
    return accepted("answered", await trial.treat(call, control=plain), what=what)


@probe(
    "anthropic.request_id",
    "Does each reply carry request-id?",
    impact="A failed request cannot be traced in the provider's logs, because Anthropic's SDKs read its id from this "
    "header.",
    remedy="Log the message's own id, or the header that this result names.",
    fix="Send a new `request-id` with each reply.",
)
async def request_id(trial: Trial) -> Outcome:
    """Look for the header in two replies, and see that it changes."""
    reply, other = await trial.observe(trial.short_baseline), await trial.control(await least_call(trial))
    if not (header := "request-id" if reply.headers.get("request-id") else request_id_header(reply.headers)):
        return ignored("no_request_id", reply)
    if other is not reply and other.headers.get(header) == reply.headers[header]:
        return altered("id_constant", reply, other, name=header, header=header)
    if header != "request-id":
        return altered("request_id_elsewhere", reply, header=header)
    return honoured("request_id", reply, other, header=header)
