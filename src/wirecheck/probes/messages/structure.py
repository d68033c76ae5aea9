"""What one message may hold: parts, a name, images, sound and files."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from wirecheck.experiment.declaration import ARRIVES, Case, Confirmation, feature
from wirecheck.experiment.outcome import Outcome, altered, honoured, ignored, inconclusive
from wirecheck.experiment.prompts import FILLER, NOTE, STORY, assistant, system, user
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Edit, Use, each_message, in_question, inserting, opening
from wirecheck.probes.messages.media import pdf_url, png_url, wav_base64
from wirecheck.probes.witness.counting import gain
from wirecheck.probes.witness.delivery import delivery
from wirecheck.probes.witness.encoding import LONGEST_PLACEHOLDER, counted_as_text, with_trailer
from wirecheck.probes.witness.fingerprint import compare_renderings
from wirecheck.wire.prompt import INSTRUCTING, Media, Message

_LOOK = "First describe the attachment, and greet me by name. "
IMAGES = [Media("image", png_url(colour)) for colour in (b"\xff\0\0", b"\0\0\xff")]
_SOUNDS = [Media("audio", wav_base64(pitch)) for pitch in (440, 1500)]
_FILES = [Media("file", pdf_url(text)) for text in (NOTE, FILLER)]


def in_parts(what: str, roles: tuple[str, ...], add: Edit, *, keep: int = 0, fewest: int = 1) -> Use:
    """The control has a plain string: the part numbered `keep`."""

    def flattened(message: Message) -> Message:
        texts = [part for part in message.parts if isinstance(part, str)]
        is_it = message.role in roles and message.content == tuple(texts) and len(texts) >= fewest
        return replace(message, content=texts[keep]) if is_it else message

    return Use(what, add, each_message(flattened))


def _in_the_only_message(what: str, change: Callable[[Message], Message], **which: int) -> Case:
    """A server may have a path of its own for one message, which a bundle with a history would not take."""
    use = in_parts(what, ("user",), in_question(change), **which)
    return Case(use, delivery, Confirmation.ARRIVAL.among("one message"))


_PARTS = (f"{FILLER} ", NOTE)


@feature(
    "messages.text_parts",
    "Is content accepted as a list of text parts, in each role?",
    {
        "user": _in_the_only_message(
            "a text part of a user message",
            lambda asked: user((*asked.parts[:-1], _PARTS[0], f"{NOTE} {asked.parts[-1]}")),
        ),
        # Each API joins these parts in its own way, which would spoil the count of a larger bundle.
        "system": Case(
            in_parts("a text part of a system message", INSTRUCTING, inserting(opening, system(_PARTS))),
            delivery,
            Confirmation.ARRIVAL.among("joined parts"),
        ),
        "assistant": in_parts(
            "a text part of an assistant message", ("assistant",), inserting(opening, user(FILLER), assistant(_PARTS))
        ),
        "first": _in_the_only_message(
            "the first of two text parts", lambda asked: user((f"{NOTE} ", *asked.parts)), keep=-1, fewest=2
        ),
    },
    Confirmation.ARRIVAL.among("turns"),
    impact="Messages in text parts fail or arrive empty. Many SDKs and frameworks send plain text that way.",
    remedy="Flatten text parts into a string before sending.",
    fix="Accept a list of text parts in every role, and put each part into the prompt.",
    acceptable=ARRIVES,
)
async def text_parts(trial: Trial) -> Outcome:
    """Check that the second of two parts reaches the model in each role, and the first in a user message."""
    return await delivery(trial)


@feature(
    "messages.name",
    "Does a message's name reach the model?",
    Use(
        "a message's name",
        in_question(partial(replace, name="Bartholomew_Quigley_of_Zanzibar")),
        each_message(partial(replace, name="")),
    ),
    Confirmation.ARRIVAL,
    impact="In a conversation with several speakers, the model cannot tell who said what.",
    remedy="Start the content with the speaker's name.",
    fix="Put the name into the prompt.",
)
async def name(trial: Trial) -> Outcome:
    """Add a long name, and compare token counts.

    If there are no real counts, compare the logprobs and the greedy text.
    """
    return await _arrives(trial)


def _attached(what: str, media: Media) -> Use:
    def without(message: Message) -> Message:
        kept = tuple(part for part in message.parts if isinstance(part, str) or part.kind != media.kind)
        return message if kept == message.parts else replace(message, content=kept)

    return Use(what, in_question(lambda asked: replace(asked, content=(*asked.parts, media))), each_message(without))


@feature(
    "messages.image",
    "Does an inline image reach the model?",
    _attached("an image", IMAGES[0]),
    Confirmation.ARRIVAL.among("attachments"),
    impact="The request fails, or the image is dropped and the model answers about a picture that it never saw.",
    remedy="Use a model that accepts images, and make sure that the gateway passes them on.",
    fix="Pass the image on to the model, or refuse it with 400.",
)
async def image(trial: Trial) -> Outcome:
    """Add a small PNG as a data URL, and compare token counts.

    A few added tokens may be only a placeholder, so in that case a red and a blue image must give different replies.
    Extra bytes after the end of the file must change nothing. If they do, the model gets the base64 as text.
    """
    return await _arrives(trial, *IMAGES)


@feature(
    "messages.audio",
    "Does inline audio reach the model?",
    _attached("audio", _SOUNDS[0]),
    Confirmation.ARRIVAL,
    impact="The request fails, or the audio is dropped and the model answers without it.",
    remedy="Transcribe the audio first.",
    fix="Pass the audio on to the model, or refuse it with 400.",
)
async def audio(trial: Trial) -> Outcome:
    """As for messages.image, with a quarter of a second of WAV at two pitches."""
    return await _arrives(trial, *_SOUNDS)


@feature(
    "messages.file",
    "Does an inline PDF reach the model?",
    _attached("a file", _FILES[0]),
    Confirmation.ARRIVAL.among("attachments"),
    impact="The request fails, or the file is dropped and the model answers about a document that it never read.",
    remedy="Extract the text yourself, and send that.",
    fix="Pass the file on to the model, or refuse it with 400.",
)
async def file(trial: Trial) -> Outcome:
    """As for messages.image, with two PDFs of one page."""
    return await _arrives(trial, *_FILES)


async def _arrives(trial: Trial, media: Media | None = None, other: Media | None = None) -> Outcome:
    """With `other`, the reply must depend on which of the two it is; without, on the thing being there."""
    use = trial.use
    reply = await trial.treat(use.add(await trial.cheap()))
    extra, plain = await gain(trial, reply, use.remove(reply.prompt))
    if trial.count_spread and other and (plain := await trial.control(use.remove(reply.prompt))).usage.input_tokens:
        rough = (reply.usage.input_tokens or 0) - (plain.usage.input_tokens or 0)
        extra = rough if rough > 2 * trial.count_spread else None
    if extra is not None and extra <= 0:
        return ignored("stripped", reply, plain, what=use.what, tokens=extra)
    if extra is not None and (extra > LONGEST_PLACEHOLDER or media is None):
        if media and (as_text := await counted_as_text(trial, reply, media, extra)):
            more, longer = as_text
            counted = altered("media_as_text", reply, longer, what=use.what, tokens=more)
            # A gateway may estimate its count from the length of the request.
            return await _unless_trailer_is_read(trial, media, counted)
        return honoured("counted", reply, plain, what=use.what, tokens=extra)
    ours = use.add(trial.prompt(_LOOK + STORY))
    theirs = _attached(use.what, other).add(use.remove(ours)) if other else use.remove(ours)
    sides = (partial(each.reworded, STORY) for each in (ours, theirs))
    found = await compare_renderings(trial, *sides, by_count=extra is not None)
    if found.same is None:
        return inconclusive("arrival_unseen", reply, what=use.what)
    if found.same:
        return ignored("text_changes_nothing", *found.replies, what=use.what, placeholder_tokens=extra)
    if media and extra is None:
        return await _unless_trailer_is_read(trial, media)
    return honoured("text_changes_reply", *found.replies, what=use.what)


async def _unless_trailer_is_read(trial: Trial, media: Media, counted: Outcome | None = None) -> Outcome:
    """Something of the attachment arrives. It is the text of its base64 if a trailer changes the reply."""
    what, ours = trial.use.what, trial.use.add(trial.prompt(_LOOK + STORY))
    sides = (partial(each.reworded, STORY) for each in (ours, with_trailer(ours, media)))
    # Equal text does not overrule a count, since a weak model writes the same whatever it is given.
    found = await compare_renderings(trial, *sides, by_count=False, by_text=not counted)
    if found.same is None:
        return inconclusive("media_may_be_text", *(counted.deciding if counted else ()), what=what)
    if found.same or found.replies[1].failure:
        return honoured("media_decoded", *found.replies, what=what)
    return counted or altered("media_read_as_text", *found.replies, what=what)
