"""The order and number of turns."""

from dataclasses import replace
from functools import partial

from wirecheck.experiment.declaration import ACCEPTED, ARRIVES, REJECTED, Case, Confirmation, feature
from wirecheck.experiment.outcome import Outcome, altered, honoured, skipped
from wirecheck.experiment.prompts import FILLER, NOTE, QUESTION, STORY, assistant, to_copy, user
from wirecheck.experiment.trial import Trial, together
from wirecheck.experiment.uses import Use, each_message, inserting, messages, opening, question, setting
from wirecheck.probes.messages.conversation import CONVERSATION, whole_conversation
from wirecheck.probes.witness.counting import gain, says_canary
from wirecheck.probes.witness.delivery import answered_delivery, delivery
from wirecheck.probes.witness.fingerprint import Renderings, compare_renderings
from wirecheck.probes.witness.forms import acceptance, acceptance_alone
from wirecheck.probes.witness.turns import overhead_if_any, unless_filled, unless_merged
from wirecheck.wire.prompt import Message, Prompt
from wirecheck.wire.vocabulary import Verdict

_MANY_ROUNDS = 12
_ORDER_WORDS = ("walnut", "harbour")


@feature(
    "messages.empty",
    "Is an empty list of messages refused?",
    Use(
        "an empty list of messages",
        lambda prompt: prompt.but(messages=()),
        lambda prompt: prompt if prompt.messages or prompt.previous_id else prompt.but(messages=(user(STORY),)),
    ),
    impact="A bug that empties the history gets a made-up reply instead of an error.",
    remedy="Check for an empty list in your own code.",
    fix="Refuse an empty list of messages with 400.",
    expected=REJECTED,
)
async def empty(trial: Trial) -> Outcome:
    """Send no message at all."""
    return await acceptance_alone(trial)


def _blank(role: str) -> Use:
    def filled(message: Message) -> Message:
        is_blank = message.role == role and message.content == "" and not message.calls
        return replace(message, content=FILLER) if is_blank else message

    turns = (Message(each, "" if each == role else FILLER) for each in ("user", "assistant"))
    return Use(f"an empty {role} message", inserting(opening, *turns), each_message(filled))


@feature(
    "messages.empty_content",
    "May a message have empty content?",
    {"user": _blank("user"), "assistant": _blank("assistant")},
    Confirmation.ACCEPTANCE,
    impact="A blank input or an empty earlier reply makes every later request of that conversation fail.",
    remedy="Leave empty messages out of the history.",
    fix="Accept a message with empty content.",
    expected=ACCEPTED,
)
async def empty_content(trial: Trial) -> Outcome:
    """Send a history with an empty user message and an empty assistant message; if that fails, each alone."""
    return await acceptance(trial)


@feature(
    "messages.consecutive_user",
    "May two user messages follow each other?",
    messages(
        "the first of two user messages in a row",
        inserting(question, user(NOTE)),
        lambda all_, at: [each.role for each in all_[at : at + 2]] == ["user", "user"],
    ),
    Confirmation.ARRIVAL.among("turns"),
    impact="A request with two user messages in a row fails, or loses one of them. Chat interfaces and retrieval code "
    "often send such requests.",
    remedy="Join neighbouring user messages yourself.",
    fix="Accept user messages in a row, and put each into the prompt.",
    acceptable=ARRIVES,
)
async def consecutive_user(trial: Trial) -> Outcome:
    """Check that the first message reaches the model.

    The token count shows whether the two were merged, or a turn was added between them.
    """
    if (outcome := await delivery(trial)).verdict is not Verdict.HONOURED:
        return outcome
    return await unless_merged(trial, trial.use.add(trial.prompt(QUESTION)))


def _is_earlier_talk(conversation: tuple[Message, ...], at: int) -> bool:
    """An answer in words before the last question, or the user's message that it answers."""
    answer = at + (conversation[at].role == "user")
    return (
        answer < question(conversation) and conversation[answer].role == "assistant" and not conversation[answer].calls
    )


def _earlier(what: str, *turns: Message) -> Use:
    return messages(what, inserting(opening, *turns), _is_earlier_talk)


async def _assistants_turn(trial: Trial) -> Outcome:
    outcome = await delivery(trial)
    if outcome.verdict is Verdict.HONOURED and (found := await _reads_as_in_turn(trial, user(FILLER), user(NOTE))).same:
        return altered("as_user", *found.replies, how="user")
    return outcome


def _reversed(prompt: Prompt) -> Prompt:
    asked = [message for message in prompt.messages if message.role == "user"]
    has_talk = any(_is_earlier_talk(prompt.messages, at) for at in range(len(prompt.messages)))
    return (
        each_message(lambda message: asked.pop() if message.role == "user" else message)(prompt) if has_talk else prompt
    )


async def _order(trial: Trial) -> Outcome:
    if (found := await _reads_as_in_turn(trial, assistant(NOTE), user(FILLER))).same:
        return altered("order_lost", *found.replies)
    replies = await together(
        trial.treat(trial.prompt([user(to_copy(first)), assistant("Done."), user(to_copy(last))]))
        for first, last in (_ORDER_WORDS, _ORDER_WORDS[::-1])
    )
    copied = tuple(" ".join(word for word in _ORDER_WORDS if word in reply.text.lower()) for reply in replies)
    if copied == _ORDER_WORDS[::-1]:
        return honoured("answers_last_turn", *replies)
    return altered("answers_first_turn", *replies) if copied == _ORDER_WORDS else skipped("needs_copying")


async def _reads_as_in_turn(trial: Trial, *turns: Message) -> Renderings:
    """Whether the model sees no difference between `turns` and the same two texts said by user and assistant."""
    in_turn, otherwise = (trial.prompt([*each, user(QUESTION)]) for each in ((user(FILLER), assistant(NOTE)), turns))
    ours, theirs = partial(in_turn.reworded, QUESTION), partial(otherwise.reworded, QUESTION)
    if trial.count_spread:
        return Renderings(False)
    if trial.calibration.headroom:
        reply, other = await together(trial.ask(trial.unanswered(side(STORY))) for side in (ours, theirs))
        if reply.usage.input_tokens != other.usage.input_tokens:
            return Renderings(False)
    reply, other = await together(trial.ask(side(STORY)) for side in (ours, theirs))
    if other.failure or reply.text != other.text or not (found := await compare_renderings(trial, ours, theirs)).same:
        return Renderings(False)
    # They are alike too if the assistant's turn is dropped, which another part reports.
    blank = await compare_renderings(trial, ours, partial(in_turn.reworded(NOTE, FILLER).reworded, QUESTION))
    return found if blank.same is False else Renderings(False)


@feature(
    "messages.history",
    "Do earlier turns reach the model, in order?",
    {
        "user": _earlier("an earlier user message", user(NOTE), assistant(FILLER)),
        "assistant": Case(
            _earlier("an earlier assistant message", user(FILLER), assistant(NOTE)),
            _assistants_turn,
            Confirmation.FINGERPRINT.among("turns"),
        ),
        "long": messages(
            "the first of 25 messages",
            inserting(
                opening, user(NOTE), *[assistant("Yes."), user("Go on.")] * (_MANY_ROUNDS - 1), assistant("Yes.")
            ),
            lambda all_, at: len(all_) > 2 * _MANY_ROUNDS and _is_earlier_talk(all_, at) and at < len(all_) - 3,
        ),
        "order": Case(
            Use("turns in an order", inserting(opening, user(FILLER), assistant("Done.")), _reversed),
            _order,
            Confirmation.FINGERPRINT.among("turns"),
        ),
        "conversation": Case(CONVERSATION, whole_conversation, Confirmation.ARRIVAL),
    },
    Confirmation.ARRIVAL.among("turns"),
    impact="The model forgets what was said, or answers an earlier question.",
    remedy="Repeat what matters in the last user message.",
    fix="Put every earlier turn into the prompt, in order and under its own role.",
    quick_parts=("user",),
)
async def history(trial: Trial) -> Outcome:
    """Check that an earlier user turn, an earlier assistant turn and the first of 25 turns reach the model.

    The assistant's turn must not be treated as a user turn. To test the order, send two turns that each ask the model
    to copy a word. The model must follow the last turn, in both orders. Then send a system message and 13 turns with
    line breaks, one of them in three parts. Markers at both ends of each text must raise the token count by their size.
    A code word that the model does not repeat is tested again alone.
    """
    # A gateway that trims the history may count the prompt as it received it, so the count alone will not do.
    return await answered_delivery(trial)


@feature(
    "messages.assistant_last",
    "May a conversation end with an assistant message?",
    messages(
        "a closing assistant message",
        inserting(len, assistant(NOTE)),
        lambda all_, at: at == len(all_) - 1 and all_[at].role == "assistant",
    ),
    Confirmation.ARRIVAL.among("turns"),
    impact="Multi-agent code that hands over after an assistant turn fails, or the model continues that turn instead "
    "of answering.",
    remedy="End with a short user message.",
    fix="Accept an assistant message at the end, and answer it with a new one.",
    acceptable=ARRIVES,
)
async def assistant_last(trial: Trial) -> Outcome:
    """Check that the message reaches the model.

    The token count shows whether it is treated as a prefill, or a user turn is added.
    """
    if (outcome := await delivery(trial)).verdict is not Verdict.HONOURED:
        return outcome
    reply = await trial.treat(trial.unanswered(trial.use.add(trial.prompt(QUESTION))))
    extra, one_turn = await gain(trial, reply, trial.prompt(f"{NOTE} {QUESTION}"))
    if extra is not None and extra <= 1 and await overhead_if_any(trial):
        # Servers differ by mode in whether they repeat a prefill, which would spoil a bundle.
        return replace(altered("left_open", reply, one_turn, how="prefill"), repeatable=False)
    return await unless_filled(trial, outcome)


@feature(
    "responses.previous_response_id",
    "Does previous_response_id bring the earlier turn back?",
    setting("an earlier response named by its id", previous_id=NOTE),
    impact="The model answers each turn without the earlier conversation.",
    remedy="Send the whole history in the input.",
    fix="Put the earlier turns into the prompt, or refuse the field with 400.",
    perishable=True,
)
async def previous_response_id(trial: Trial) -> Outcome:
    """Give a code word in one response, and check that it reaches the model in the next."""

    async def following(text: str) -> Prompt:
        earlier = await trial.control(trial.stored(trial.prompt(f"{text} {QUESTION}")))
        return trial.prompt(QUESTION, previous_id=earlier.to_send_back.id)

    noted = await following(NOTE)
    blank = None if says_canary(await trial.ask(noted)) else await following(FILLER)
    return await answered_delivery(trial, noted, blank=blank)
