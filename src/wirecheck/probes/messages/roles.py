"""The roles that instruct: do their messages reach the model, and in their place?"""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from wirecheck.experiment.declaration import ARRIVES, Confirmation, Spend, Tier, feature, outcome_of
from wirecheck.experiment.outcome import Outcome, altered, honoured, inconclusive, lacking
from wirecheck.experiment.prompts import FILLER, NOTE, QUESTION, assistant, system, user
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use, inserting, messages, opening, question, setting
from wirecheck.probes.messages import sequences
from wirecheck.probes.witness.counting import SLACK, gain
from wirecheck.probes.witness.delivery import answered_delivery, delivery
from wirecheck.probes.witness.fingerprint import compare_renderings
from wirecheck.probes.witness.turns import overhead_if_any, unless_filled, unless_merged
from wirecheck.wire.prompt import Message, Prompt
from wirecheck.wire.vocabulary import Verdict

_GREETING = (user("Hello."), assistant("Hello! How can I help?"))
_STYLE = "Write like a cheerful pirate."
_PLACEMENT = Spend(36, 4_000, 900)


def _leading(role: str) -> Use:
    return messages(
        f"a {role} message",
        inserting(opening, Message(role, NOTE)),
        lambda all_, at: all_[at].role == role and at < opening(all_) < len(all_),
    )


def _first_reply(conversation: tuple[Message, ...]) -> int:
    """The index of the first assistant's turn that follows a user's, or 0."""
    pairs = enumerate(pairwise(each.role for each in conversation), 1)
    return next((at for at, roles in pairs if roles == ("user", "assistant")), 0)


def _late(role: str) -> Use:
    def add(prompt: Prompt) -> Prompt:
        greeting = _GREETING if opening(prompt.messages) == question(prompt.messages) else ()
        if role == "developer":
            return inserting(question, *greeting, Message(role, NOTE))(prompt)
        # Anthropic takes a system turn only between a user's turn and an assistant's.
        if not _first_reply(prompt.messages):
            prompt = inserting(question, *_GREETING)(prompt)
        return inserting(_first_reply, Message(role, NOTE))(prompt)

    return messages(
        f"a {role} message in mid-conversation",
        add,
        lambda all_, at: all_[at].role == role and opening(all_) < at < len(all_) - (role == "system"),
    )


SYSTEM = _leading("system")


@feature(
    "messages.system",
    "Does a system message reach the model?",
    SYSTEM,
    Confirmation.ARRIVAL.among("instructions"),
    impact="The model never gets the application's instructions and guard rails.",
    remedy="Put the instructions at the start of the first user message.",
    fix="Put the system message into the prompt.",
    acceptable=ARRIVES,
    tier=Tier.QUICK,
)
async def system_role(trial: Trial) -> Outcome:
    """Give a code word in the message and ask for it.

    If the model does not repeat it, make the message longer and compare token counts.
    """
    return await answered_delivery(trial)


@feature(
    "messages.several_system",
    "Do two system messages both reach the model, as separate messages?",
    messages(
        "the second of two system messages",
        inserting(opening, system(FILLER), system(NOTE)),
        lambda all_, at: at < opening(all_) and all_[at].role == "system" and "system" in [m.role for m in all_[:at]],
    ),
    Confirmation.ARRIVAL.among("instructions"),
    impact="If only one system message is kept, the instructions in the other are lost. Frameworks often add their "
    "own system message.",
    remedy="Join them into one system message yourself.",
    fix="Put every system message into the prompt, each as its own turn.",
    acceptable=ARRIVES,
)
async def several_system(trial: Trial) -> Outcome:
    """Check that each message reaches the model.

    If the token count equals that of the two joined into one message, they were merged.
    """
    swapped = trial.prompt([system(NOTE), system(FILLER), user(QUESTION)])
    if (second := await delivery(trial)).verdict is not Verdict.HONOURED:
        return second
    if (first := await delivery(trial, swapped)).verdict is not Verdict.HONOURED:
        return replace(first, facts=first.facts | {"what": "the first of two system messages"})
    return await unless_merged(trial, swapped)


@feature(
    "messages.developer",
    "Does a developer message reach the model?",
    _leading("developer"),
    Confirmation.ARRIVAL.among("instructions"),
    impact="The model never gets the instructions that current SDKs and frameworks put in this role.",
    remedy="Use the system role.",
    fix="Accept the developer role, and treat it as the system role.",
    acceptable=ARRIVES,
)
async def developer_role(trial: Trial) -> Outcome:
    """As for messages.system. The server may treat it as a system message."""
    return await delivery(trial)


@feature(
    "responses.instructions",
    "Do instructions reach the model?",
    setting("the instructions field", idle="", instructions=NOTE),
    Confirmation.ARRIVAL,
    impact="The model never gets the agent's system prompt.",
    remedy="Put the instructions in the input, as a system message.",
    fix="Put `instructions` into the prompt, as a system message.",
)
async def instructions(trial: Trial) -> Outcome:
    """As for messages.system."""
    return await delivery(trial)


@feature(
    "messages.late_system",
    "Does a system message in mid-conversation stay in its place?",
    _late("system"),
    Confirmation.FINGERPRINT.among("instructions"),
    impact="An instruction that should apply from this turn on applies to the whole conversation, or is read as the "
    "user's text.",
    remedy="Put late instructions in a user message, worded as an instruction.",
    fix="Keep a system message at its position in the prompt.",
)
async def late_system(trial: Trial) -> Outcome:
    """Check that the message reaches the model.

    Then compare the reply with two controls: the same text at the front, and the same text as a user turn. The
    comparison uses the token count, the first logprobs and the greedy text.
    """
    return await _placement(trial, "system")


@feature(
    "messages.late_developer",
    "Does a developer message in mid-conversation stay in its place?",
    _late("developer"),
    Confirmation.FINGERPRINT.among("instructions"),
    impact="Agents that steer a running conversation with this role lose the instruction, or have it moved.",
    remedy="Put late instructions in a user message, worded as an instruction.",
    fix="Keep a developer message at its position in the prompt.",
)
async def late_developer(trial: Trial) -> Outcome:
    """As for messages.late_system."""
    return await _placement(trial, "developer")


@feature(
    "messages.system_last",
    "May a conversation end with a system message?",
    messages(
        "a closing system message",
        inserting(len, system(NOTE)),
        lambda all_, at: all_[at].role == "system" and opening(all_) < at == len(all_) - 1,
    ),
    Confirmation.FINGERPRINT.among("instructions"),
    impact="A request that ends with a reminder fails, or the reminder is moved to a position where it has less "
    "effect.",
    remedy="Add the reminder to the last user message.",
    fix="Accept a system message at the end, and leave it there.",
)
async def system_last(trial: Trial) -> Outcome:
    """As for messages.late_system. The token count also shows a turn that the server adds after it."""
    return await _placement(trial, "system")


async def _placement(trial: Trial, role: str) -> Outcome:
    if (outcome := await delivery(trial)).verdict is not Verdict.HONOURED:
        return outcome
    placed = trial.use.add(trial.prompt(QUESTION))
    without, styled = trial.use.remove(placed), placed.reworded(NOTE, _STYLE)
    rivals = {
        "hoisted": inserting(opening, Message(role, _STYLE))(without),
        "user": styled.but(messages=tuple(user(_STYLE) if m.role == role else m for m in styled.messages)),
    }
    undecided = False
    for how, rival in rivals.items():
        found = await compare_renderings(trial, _asking(styled), _asking(rival))
        if found.same:
            # Where the earlier turns are dropped, every place renders alike.
            if (await outcome_of(sequences.history, trial, "user")).verdict is Verdict.IGNORED:
                raise lacking(sequences.history.id)
            if _GREETING[0] in styled.messages:
                earlier = await delivery(trial, styled.reworded(_GREETING[0].text, NOTE))
                if earlier.verdict is Verdict.IGNORED:
                    raise lacking("messages.pairs.history_with_system", *earlier.deciding)
            return (
                altered("hoisted", *found.replies, how=how)
                if how == "hoisted"
                else altered("as_user", *found.replies, how=how)
            )
        undecided |= found.same is None
    # Both sides open with a system message, so that a template's default one is on neither.
    opened = inserting(opening, system(_STYLE))
    reply = await trial.ask(await trial.cheap(opened(placed).messages))
    extra, joined = await gain(trial, reply, opened(without).reworded(QUESTION, f"{NOTE}\n\n{QUESTION}"))
    if extra is not None and (overhead := await overhead_if_any(trial)):
        if extra >= 2 * overhead - 1 and extra > overhead + SLACK:
            return altered("text_added", reply, joined, tokens=round(extra - overhead), how="added")
        # Far fewer tokens mean that one of two system messages is dropped, which has its own probe.
        if -SLACK <= extra <= 1 < overhead - 1:
            return altered("merged", reply, joined, how="merged")
    return inconclusive("place_unseen", *outcome.deciding) if undecided else honoured("in_place", *outcome.deciding)


def _asking(prompt: Prompt) -> Callable[[str], Prompt]:
    return lambda ask: prompt.reworded(QUESTION, ask)


@feature(
    "messages.system_only",
    "May a request have only a system message?",
    Use(
        "a lone system message",
        lambda prompt: prompt.but(messages=(system(f"{NOTE} {prompt.messages[-1].text}"),)),
        lambda p: p.but(messages=(user(QUESTION),)) if 0 < opening(p.messages) == len(p.messages) else p,
    ),
    Confirmation.ARRIVAL,
    impact="A bot that speaks first, from its instructions alone, cannot start.",
    remedy="Add a short user message.",
    fix="Accept a request with a system message alone.",
    acceptable=ARRIVES,
)
async def system_only(trial: Trial) -> Outcome:
    """Check that the message reaches the model. The token count shows whether the server adds a user turn."""
    return await unless_filled(trial, await delivery(trial))
