"""Roles, sequences and parts that are dropped, moved or refused."""

from collections.abc import Callable
from itertools import pairwise

from wirecheck.mock.call import Hook, MockCall, Stage
from wirecheck.mock.faults import changes
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import Test, at, fails, on_job, sent_messages
from wirecheck.mock.model.job import Job, Turn

fault = declaring("messages")


def _keeps(choose: Callable[[list[Turn]], list[Turn]]) -> Hook:
    def keep(job: Job) -> None:
        job.turns = choose(job.turns)

    return on_job(keep)


def _drops_role(role: str) -> Hook:
    return _keeps(lambda turns: [turn for turn in turns if turn.role != role])


def _drops_late(role: str) -> Hook:
    def choose(turns: list[Turn]) -> list[Turn]:
        opening = next((position for position, turn in enumerate(turns) if not turn.instructs), len(turns))
        return turns[:opening] + [turn for turn in turns[opening:] if turn.role != role]

    return _keeps(choose)


def _keeps_one_system(which: int) -> Hook:
    def choose(turns: list[Turn]) -> list[Turn]:
        systems = [turn for turn in turns if turn.role == "system"]
        return [turn for turn in turns if turn.role != "system" or turn is systems[which]]

    return _keeps(choose)


def _blanks_parts(role: str) -> Hook:
    def blank(job: Job) -> None:
        for turn in job.turns:
            if turn.role == role and turn.parts:
                turn.set_parts([])

    return on_job(blank)


def _roles(call: MockCall) -> list[str]:
    return [turn.role for turn in call.job.turns]


def _has_media(kind: str) -> Test:
    return lambda call: any(media.kind == kind for turn in call.job.turns for media in turn.media)


for _role in ("system", "developer"):
    fault(f"{_role}-dropped", f"No {_role} message reaches the model.", _drops_role(_role))
    fault(
        f"late-{_role}-dropped",
        f"Drops a {_role} message that comes after the conversation has begun.",
        _drops_late(_role),
    )
for _role in ("system", "user", "assistant", "tool"):
    fault(
        f"{_role}-parts-dropped", f"Blanks each {_role} message whose content is a list of parts.", _blanks_parts(_role)
    )
for _kind in ("image", "audio", "file"):
    fault(f"{_kind}-stripped", f"Removes each {_kind} part, and answers without it.", changes.strips(_kind))
    fault(
        f"{_kind}-rejected",
        f"Refuses {_kind} parts with a 400.",
        fails(_has_media(_kind), f"This model accepts no {_kind} input."),
    )

fault("only-last-system-kept", "Of several system messages, keeps the last.", _keeps_one_system(-1))
fault("only-first-system-kept", "Of several system messages, keeps the first.", _keeps_one_system(0))
fault(
    "system-hoisted",
    "Moves system and developer messages to the front.",
    _keeps(lambda turns: sorted(turns, key=lambda turn: not turn.instructs)),
)
fault("system-merged", "Joins system and developer messages into one at the front.", changes.merges_instructions)
fault(
    "history-dropped",
    "Keeps the instructions and the last message, and drops the rest.",
    _keeps(lambda turns: [turn for turn in turns[:-1] if turn.instructs] + turns[-1:]),
)
fault(
    "assistant-last-dropped",
    "Drops an assistant message that ends the conversation.",
    _keeps(lambda turns: turns[:-1] if turns and turns[-1].role == "assistant" else turns),
)
fault(
    "consecutive-user-dropped",
    "Of two user messages in a row, keeps the second.",
    _keeps(
        lambda turns: [turn for turn, later in pairwise(turns) if not turn.role == later.role == "user"] + turns[-1:]
    ),
)
fault(
    "developer-role-rejected",
    "Refuses the developer role with a 400.",
    fails(lambda call: "developer" in _roles(call), "The role must be system, user, assistant or tool."),
)
fault(
    "later-system-rejected",
    "Answers a system message that is not the first message with a 500.",
    fails(lambda call: "system" in _roles(call)[1:], "Template error: a system message must come first.", 500),
)
fault(
    "consecutive-user-rejected",
    "Answers two user messages in a row with a 500.",
    fails(lambda call: ("user", "user") in pairwise(_roles(call)), "Template error: roles must alternate.", 500),
)
fault(
    "system-only-rejected",
    "Refuses a conversation that has no user message.",
    fails(lambda call: "user" not in _roles(call), "A conversation needs a user message."),
)
fault(
    "system-last-rejected",
    "Refuses a conversation in which a system message comes last, after others.",
    fails(lambda call: _roles(call)[1:][-1:] == ["system"], "The last message must not be a system message."),
)
fault(
    "assistant-last-rejected",
    "Refuses a conversation that ends with an assistant message.",
    fails(lambda call: _roles(call)[-1:] == ["assistant"], "The last message must not be the assistant's."),
)
fault(
    "assistant-null-content-rejected",
    "Refuses null content in a message with tool calls.",
    fails(
        lambda call: any(message.get("content", "") is None for message in sent_messages(call, "assistant")),
        "'content' must be a string or an array.",
    ),
)
fault(
    "content-parts-rejected",
    "Answers content that is a list of parts with a 422.",
    fails(lambda call: any(turn.parts is not None for turn in call.job.turns), "'content' must be a string.", 422),
)


@fault("first-part-only", "Of several text parts, keeps the first.")
@on_job
def _(job: Job) -> None:
    for turn in job.turns:
        if turn.parts:
            turn.set_parts(turn.parts[:1])


@fault("image-becomes-placeholder", "Puts a line of text in the place of each image.")
@on_job
def _(job: Job) -> None:
    for turn in job.turns:
        turn.text += "".join("\n[image omitted]" for media in turn.media if media.kind == "image")
        turn.media = [media for media in turn.media if media.kind != "image"]


@fault("non-ascii-stripped", "Characters outside ASCII do not reach the model.")
@on_job
def _(job: Job) -> None:
    for turn in job.turns:
        turn.text = turn.text.encode("ascii", "ignore").decode()


@fault("name-dropped", "A message's name does not reach the model.")
@on_job
def _(job: Job) -> None:
    for turn in job.turns:
        turn.name = ""


@fault("assistant-becomes-user", "The assistant's earlier text reaches the model as the user's.")
@at(Stage.REQUEST)
def _(call: MockCall) -> None:
    for message in sent_messages(call, "assistant"):
        if not message.get("tool_calls") and not message.get("function_call"):
            message["role"] = "user"


@fault("turns-filled-in", "Makes up turns so that roles alternate and the user speaks last.")
@on_job
def _(job: Job) -> None:
    filled: list[Turn] = []
    for turn in job.turns:
        if filled and filled[-1].role == turn.role == "user":
            filled.append(Turn("assistant", "I see. Please go on."))
        filled.append(turn)
    job.turns = filled if filled and filled[-1].role in ("user", "tool") else [*filled, Turn("user", "Please go on.")]


@fault("empty-messages-accepted", "Answers an empty list of messages.")
@at(Stage.REQUEST)
def _(call: MockCall) -> None:
    if call.body.get("messages") == []:
        call.body["messages"] = [{"role": "user", "content": ""}]


fault(
    "empty-user-rejected",
    "Refuses a user message whose content is an empty string.",
    fails(lambda call: any(m.get("content") == "" for m in sent_messages(call, "user")), "Content must not be empty."),
)
fault(
    "history-grouped-by-role",
    "Puts the assistant's earlier turns ahead of the user's.",
    _keeps(lambda turns: sorted(turns, key=lambda turn: (not turn.instructs, turn.role != "assistant"))),
)
fault(
    "history-trimmed",
    "Keeps the instructions and the last six other messages.",
    _keeps(lambda turns: [turn for turn in turns[:-6] if turn.instructs] + turns[-6:]),
)


@fault("history-abridged", "Cuts each earlier assistant message to 200 characters.")
@on_job
def _(job: Job) -> None:
    for turn in job.turns[:-1]:
        if turn.role == "assistant":
            turn.text = turn.text[:200]
