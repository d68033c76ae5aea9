"""Holds each verdict of `check` against what reached the upstream.

It takes requests apart by itself, and does not use the comparison that `gateway` makes. A doubt counts as a
contradiction unless explained.tsv says why the verdict is true all the same. That file is model-labelled.
"""

import csv
from dataclasses import fields
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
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

    @property
    def is_explained(self):
        return any(fnmatchcase(self.id, row["result"]) and row["doubt"] in self.why for row in _explanations())


class Audit(NamedTuple):
    passes: int
    accusations: int
    doubts: list[Doubt]

    @property
    def contradicted(self):
        return [doubt for doubt in self.doubts if not doubt.is_explained]


@cache
def _explanations():
    with Path(__file__).with_name("explained.tsv").open(encoding="utf-8") as file:
        return [*csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)]


def audit(sides):
    results = [each for each in single_checks(sides.run.results) if each.verdict.decided and each.deciding]
    passes = [each for each in results if each.verdict == "honoured"]
    accusations = [each for each in results if each.differs]
    found = [(each, _against_pass(sides, each)) for each in passes]
    found += [(each, _against_accusation(sides, each)) for each in accusations]
    return Audit(len(passes), len(accusations), [Doubt(each.id, each.verdict, why) for each, why in found if why])


def _against_pass(sides, result):
    """The deciding request must keep all that the feature put in it, and every text."""
    sent, lost = _fate(sides, result)
    others = {thing for thing in lost if thing[0] == "setting"}
    if result.feature in FEATURES:
        others = things_in(FEATURES[result.feature].uses[MODES[result.mode]][result.part].remove(sent))
    lost = {thing for thing in lost if thing not in others or thing[0] == "text"}
    return f"lost {_shown(lost)}" if lost else None


def _against_accusation(sides, result):
    """A feature is not ignored if all of it arrived. A refusal by the upstream may be the mock's own mistake."""
    if (arrived := sides.arrived[result.deciding[0]]) is None:
        return None
    if result.verdict == "ignored" and result.feature in FEATURES:
        sent, lost = _fate(sides, result)
        # The fields of a form are not in a prompt, so their loss cannot be seen here.
        return None if lost or sent.forms else "everything arrived"
    if result.verdict == "rejected" and (error := Reading(arrived).error):
        return f"the upstream refused it: {error.message}"
    return None


def _fate(sides, result):
    """The prompt of the deciding request, and the things in it that did not arrive."""
    position = result.deciding[0]
    sent, arrived = prompt_of(Reading(sides.run.exchanges[position])), sides.arrived[position]
    if sent is None or arrived is None:
        return Prompt(), set()
    got = prompt_of(Reading(arrived)) or Prompt()
    text = "\n".join([got.instructions or "", *(message.text for message in got.messages)])
    return sent, {thing for thing in things_in(sent) - things_in(got) if not (thing[0] == "text" and thing[1] in text)}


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
