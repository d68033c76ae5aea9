"""Whether a workload's answers come back as it needs them: whole, as long as the longest, and in its schema."""

from collections.abc import Iterator

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Outcome, accepted, altered, broken, failure_of, honoured, ignored, inconclusive
from wirecheck.experiment.prompts import HELLO, STORY, to_copy
from wirecheck.probes.tools.kit import COPIES_DIFFER, simple_tool
from wirecheck.probes.witness.arrival import prose
from wirecheck.probes.witness.counting import note_tokens
from wirecheck.probes.witness.streaming import is_within
from wirecheck.probes.workload.calling import MADE_UP, TWO_CITIES
from wirecheck.probes.workload.client import ClientTrial, is_answer, is_unparsed_call, without_tools
from wirecheck.probes.workload.conversation import Conversation
from wirecheck.probes.workload.obstacles import SENTENCE, opening
from wirecheck.probes.workload.sketch import Body
from wirecheck.probes.workload.texts import not_testing
from wirecheck.wire.jsontext import parse_json
from wirecheck.wire.schema import schema_errors
from wirecheck.wire.walking import walk

_TEXT_TOKENS = 48
_SAVE_NOTE = simple_tool("save_note", "Save a note", "text")
_MORE_CHARACTERS = 20
_LINE, _LINE_TOKENS = "the old man went to the house by the water", 10


def copying(talk: Conversation) -> Body:
    return talk.body(talk.start(to_copy(SENTENCE)), **talk.freely())


async def text(client: ClientTrial) -> Outcome:
    first = await client.trial.ask(client.call(copying(client.talk)), control=True)
    if not is_unparsed_call(first) or await _writes_beside_tools(client):
        return await _copied(client)
    had = client.workload.replies.had
    if "text" in had or not had:
        client.trial.cite({first.position: False})
        return failure_of(first)
    return not_testing(await _copied(client), ["text in a reply to a request with tools, since no reply had any"])


async def _writes_beside_tools(client: ClientTrial) -> bool:
    talk = client.talk
    if not talk.functions:
        return False
    after_results = talk.after_calls(talk.start(TWO_CITIES), None, MADE_UP)
    for items in (talk.start(HELLO), after_results):
        if (await client.measured(talk.body(items, **talk.freely(), tools=talk.offering()), _TEXT_TOKENS)).text:
            return True
    return False


async def _copied(client: ClientTrial) -> Outcome:
    """A model that does not copy well is no fault of the server's, so a stream is held to the same reply unstreamed."""
    body, reply = await client.in_text(copying(client.talk))
    if reply.hit_limit:
        # Only under a known limit can the rules see that none was reached.
        client.trial.cite({(await client.measured(body, 4 * _TEXT_TOKENS)).position: False})
    if reply.first.text.strip() == SENTENCE:
        return honoured("text_whole", reply)
    ours, unstreamed = [await client.measured(body, _TEXT_TOKENS, streamed=way) for way in (None, False)]
    if is_answer(ours) and is_answer(unstreamed) and _is_damaged(ours, unstreamed):
        return broken("stream_differs", ours, unstreamed, streamed=ours.text, unstreamed=unstreamed.text)
    if ours.text.isascii() and await client.trial.fixture(note_tokens) is not None:
        plain = client.talk.start(to_copy(SENTENCE.encode("ascii", "ignore").decode()))
        control = await client.measured(body | {client.talk.key: plain}, _TEXT_TOKENS, streamed=False)
        if unstreamed.usage.input_tokens and unstreamed.usage.input_tokens == control.usage.input_tokens:
            return ignored("wide_text_dropped", unstreamed, control)
    return accepted("text_not_copied", reply, text=reply.text)


def _is_damaged(streamed: Reply, whole: Reply) -> bool:
    """In ways that two runs of a model do not differ."""
    ours, theirs = streamed.text.strip(), whole.text.strip()
    if ours == theirs or not theirs or streamed.calls:
        return False
    if any(finding.id in COPIES_DIFFER for finding in streamed.findings):
        return False
    as_many_tokens = streamed.usage.output_tokens in (None, whole.usage.output_tokens)
    lost = is_within(ours, theirs) or "".join(ours.split()) == "".join(theirs.split())
    garbled = "\ufffd" in ours and "\ufffd" not in theirs
    # Without a count, a longer text may be the model's own going on.
    doubled = is_within(theirs, ours) and (streamed.usage.output_tokens or not ours.startswith(theirs))
    return as_many_tokens and bool(lost or garbled or doubled or len(ours) > 3 * len(theirs))


async def length(client: ClientTrial) -> Outcome:
    """Asks for a little more than the longest recorded answer, under the client's own limit."""
    talk, wanted, longest = client.talk, client.workload.replies.longest_answer, 0
    for ask in _long_tasks(wanted):
        body = talk.body(talk.start(ask), **talk.freely())
        reply = await client.measured(body, None)
        if reply.calls or is_unparsed_call(reply):
            reply = await client.measured(body := without_tools(body), None)
        if not is_answer(reply):
            await client.as_client(body)
        needed, written = min(wanted, reply.prompt.limit or wanted), reply.billed_output
        # Without a count, the length of the text is only a guess at it.
        if written >= (needed if reply.usage.output_tokens else needed * 0.8):
            client.trial.cite({reply.position: False})
            if len(reply.text) + len(reply.thought) < (written - reply.thinking_tokens) // 2 and not reply.calls:
                return altered("answer_text_short", reply, tokens=written, characters=len(reply.text))
            return honoured("answer_long_enough", reply, tokens=written, recorded=wanted)
        if reply.hit_limit:
            client.trial.cite({reply.position: False})
            return altered("answer_cut", reply, tokens=written, recorded=wanted)
        longest = max(longest, written)
    return inconclusive("answer_ends_early", reply, tokens=longest, recorded=wanted)


def _long_tasks(tokens: int) -> Iterator[str]:
    yield f'Write this line {tokens * 5 // 4 // _LINE_TOKENS + 2} times, and leave none out: "{_LINE}"'
    yield f"Count from 1 to {tokens // 2 + 10}, and leave out no number. Begin: 1, 2, 3, 4, 5,"
    yield f"{STORY} It must have {tokens + 20} words."


async def arguments(client: ClientTrial) -> Outcome:
    """Asks for a call whose arguments are as long as the longest recorded."""
    talk, wanted = client.talk, client.workload.replies.longest_arguments
    ask = f"Save a note with exactly this text:{prose(wanted + _MORE_CHARACTERS)}"
    body = talk.body(talk.start(ask), **talk.freely(), tools=[talk.declared(_SAVE_NOTE)])
    if not is_answer(reply := await client.measured(body, None)):
        reply = await client.as_client(body)
    client.trial.cite({reply.position: False})
    call = max(reply.calls, key=lambda call: len(call.arguments), default=None)
    facts = {"characters": len(call.arguments) if call else 0, "recorded": wanted}
    if call and call.parsed is None and not reply.ran_out:
        return broken("long_arguments_damaged", reply, **facts)
    if call and len(call.arguments) >= wanted:
        return honoured("arguments_long_enough", reply, **facts)
    return inconclusive("arguments_end_early", reply, **facts)


async def schema(client: ClientTrial) -> Outcome:
    """The prompt does not name the schema's fields, so an answer that fits shows that the schema has arrived."""
    wanted = client.talk.output_schema
    reply = await client.as_client(opening(client.talk))
    keywords = sorted({node.key for node in walk(wanted) if node.key})
    if reply.ran_out or reply.calls or reply.first.refusal:
        return not_testing(accepted("schema_unfinished", reply), ["whether a whole answer fits the output schema"])
    try:
        errors = schema_errors(wanted, parse_json(reply.text))
    except ValueError:
        errors = ["it is not JSON"]
    if errors:
        return ignored("answer_misfits", reply, problem=errors[0])
    unseen = f"whether the output schema's {', '.join(keywords)} and order are enforced, beyond one answer that fits"
    return not_testing(honoured("answer_fits", reply), [unseen])
