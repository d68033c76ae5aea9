"""Holds each verdict of `check` against what reached the upstream.

It takes requests apart by itself, and does not use the comparison that `gateway` makes.
"""

from dataclasses import fields
from typing import NamedTuple

from wirecheck.probes.catalogue import FEATURES
from wirecheck.wire.modes import MODES, prompt_of
from wirecheck.wire.prompt import Media, Prompt
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import single_checks

_NOT_SETTINGS = ("messages", "instructions", "tools", "output", "forms", "limit_field", "exact_limit")


class Doubt(NamedTuple):
    id: str
    verdict: str
    why: str


def doubts(sides):
    """Returns the verdicts that the upstream's traffic speaks against, and how many passes and accusations were held
    against it."""
    results = [each for each in single_checks(sides.run.results) if each.verdict.decided and each.deciding]
    passes = [each for each in results if each.verdict == "honoured"]
    accusations = [each for each in results if each.differs]
    found = [(each, _against_pass(sides, each)) for each in passes]
    found += [(each, _against_accusation(sides, each)) for each in accusations]
    return [Doubt(each.id, each.verdict, why) for each, why in found if why], len(passes), len(accusations)


def _against_pass(sides, result):
    _, lost = _fate(sides, result)
    return f"lost {_shown(lost)}" if lost else None


def _against_accusation(sides, result):
    if result.verdict == "ignored":
        own, lost = _fate(sides, result)
        return f"arrived {_shown(own)}" if own and not lost else None
    arrived = sides.arrived[result.deciding[0]]
    if result.verdict in ("rejected", "broken") and arrived and (error := Reading(arrived).error):
        return f"the upstream refused it: {error.message}"
    return None


def _fate(sides, result):
    """What the deciding request holds for the feature, and those of these things that did not arrive."""
    position = result.deciding[0]
    sent, arrived = prompt_of(Reading(sides.run.exchanges[position])), sides.arrived[position]
    if sent is None or arrived is None:
        return set(), set()
    own = things_in(sent)
    if result.feature in FEATURES:
        own -= things_in(FEATURES[result.feature].uses[MODES[result.mode]][result.part].remove(sent))
    else:
        own = {thing for thing in own if thing[0] != "setting"}
    got = prompt_of(Reading(arrived)) or Prompt()
    text = "\n".join([got.instructions or "", *(message.text for message in got.messages)])
    return own, {thing for thing in own - things_in(got) if not (thing[0] == "text" and thing[1] in text)}


def things_in(prompt):
    things = {("text", prompt.instructions)} if prompt.instructions else set()
    for message in prompt.messages:
        for part in message.parts:
            things.add((part.kind, part.data) if isinstance(part, Media) else ("text", part.strip()))
        if message.name:
            things.add(("name", message.name))
        things.update(("call", call.name, *leaf) for call in message.calls for leaf in _leaves(call.parsed))
    for tool in prompt.tools:
        things.add(("tool", tool.name, tool.description))
        things.update(("schema", tool.name, *leaf) for leaf in _leaves(tool.parameters or {}))
        if tool.strict:
            things.add(("strict", tool.name))
    if prompt.output:
        things.add(("output",))
        things.update(("output", *leaf) for leaf in _leaves(prompt.output.schema or {}))
    for name in (each.name for each in fields(prompt) if each.name not in _NOT_SETTINGS):
        if (value := getattr(prompt, name)) is not None:
            things.update(("setting", name, leaf) for _, leaf in _leaves(value))
    return things


def _leaves(value, path=""):
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, f"{path}/{name}")
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _leaves(inner, path)
    else:
        yield path, value


def _shown(things):
    return "; ".join(sorted(" ".join(map(str, thing))[:70] for thing in things)[:4])
