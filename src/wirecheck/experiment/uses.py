"""How a feature is put into a prompt, taken out of one, and so seen in one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from wirecheck.wire.answer import Answer
from wirecheck.wire.modes import Mode
from wirecheck.wire.prompt import INSTRUCTING, Message, Prompt, Tool

Edit = Callable[[Prompt], Prompt]
Position = Callable[[tuple[Message, ...], int], object]
"""Tells whether the message at an index is of some kind."""


@dataclass(frozen=True)
class Use:
    what: str
    """A noun phrase for reports."""
    add: Edit
    remove: Edit
    """Makes the control of a treatment. It leaves alone a prompt that does not use the feature."""
    shows: Callable[[Answer], object] | None = None
    """For a feature that only the answer tells from its neighbours, such as several calls at once."""

    def is_in(self, prompt: Prompt, answer: Answer | None = None) -> bool:
        return self.remove(prompt) != prompt and bool(answer is None or not self.shows or self.shows(answer))


ANY_REQUEST = Use("any request", lambda prompt: prompt, lambda prompt: prompt)
"""For a probe that is made in each mode, and has nothing to add to a prompt or to take out of one."""


def setting(what: str, *, idle: object = None, **values: Any) -> Use:
    """Sets fields of the prompt. The last is the feature itself, and does nothing at the value `idle`."""
    name = list(values)[-1]
    return Use(
        what,
        lambda prompt: prompt.but(**values),
        lambda prompt: prompt if getattr(prompt, name) in (None, idle) else prompt.but(**{name: None}),
    )


def special_value(what: str, name: str, value: object, ordinary: object, is_special: Callable[[Any], object]) -> Use:
    """Its control has an ordinary value of the same field."""

    def remove(prompt: Prompt) -> Prompt:
        found = getattr(prompt, name)
        return prompt.but(**{name: ordinary}) if found is not None and is_special(found) else prompt

    return Use(what, lambda prompt: prompt.but(**{name: value}), remove)


def form(what: str, name: str, *, instead_of: Iterable[str] = ()) -> Use:
    """Has the dialect write the prompt in one of its forms."""
    return Use(
        what,
        lambda prompt: prompt.but(forms=(*(each for each in prompt.forms if each not in (name, *instead_of)), name)),
        lambda prompt: prompt.but(forms=tuple(each for each in prompt.forms if each != name)),
    )


def after(setup: Edit, use: Use) -> Use:
    """For a feature that needs something else to be there, which its control keeps."""
    return replace(use, add=lambda prompt: use.add(setup(prompt)))


def messages(what: str, add: Edit, is_it: Position) -> Use:
    def remove(prompt: Prompt) -> Prompt:
        return prompt.but(messages=tuple(m for at, m in enumerate(prompt.messages) if not is_it(prompt.messages, at)))

    return Use(what, add, remove)


def each_message(change: Callable[[Message], Message]) -> Edit:
    return lambda prompt: prompt.but(messages=tuple(map(change, prompt.messages)))


def tools(what: str, added: Tool, is_it: Callable[[Tool], object]) -> Use:
    return Use(
        what,
        lambda prompt: prompt.but(tools=(*prompt.tools, added)),
        lambda prompt: prompt.but(tools=tuple(tool for tool in prompt.tools if not is_it(tool))),
    )


def each_tool(change: Callable[[Tool], Tool]) -> Edit:
    return lambda prompt: prompt.but(tools=tuple(map(change, prompt.tools)))


def opening(conversation: tuple[Message, ...]) -> int:
    """The number of instructions that it starts with."""
    return next((at for at, each in enumerate(conversation) if each.role not in INSTRUCTING), len(conversation))


def question(conversation: tuple[Message, ...]) -> int:
    """The index of the last user message."""
    return max((at for at, each in enumerate(conversation) if each.role == "user"), default=0)


def inserting(where: Callable[[tuple[Message, ...]], int], *added: Message) -> Edit:
    def insert(prompt: Prompt) -> Prompt:
        at = where(prompt.messages)
        return prompt.but(messages=(*prompt.messages[:at], *added, *prompt.messages[at:]))

    return insert


def in_question(change: Callable[[Message], Message]) -> Edit:
    def edit(prompt: Prompt) -> Prompt:
        at = question(prompt.messages)
        return prompt.but(messages=(*prompt.messages[:at], change(prompt.messages[at]), *prompt.messages[at + 1 :]))

    return edit


@lru_cache(maxsize=64)
def packed(mode: Mode, base: Prompt, *uses: Use) -> dict[Use, Prompt]:
    """For each use, a prompt that it shares with as many others as leave all of them in it."""
    bundles: list[tuple[Prompt, list[Use]]] = []
    for use in uses:
        for number, (prompt, members) in enumerate(bundles):
            joined = use.add(prompt)
            # As the server gets it, since one form can undo another.
            received = mode.dialect.decode(mode.dialect.encode(joined, "", streamed=mode.streamed))
            if all(member.is_in(received) for member in (*members, use)):
                bundles[number] = joined, [*members, use]
                break
        else:
            bundles.append((use.add(base), [use]))
    return {use: prompt for prompt, members in bundles for use in members}
