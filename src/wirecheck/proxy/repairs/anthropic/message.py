"""The repairs that a whole message and a stream have in common."""

from uuid import uuid4

from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.proxy.repairs.repairer import Json
from wirecheck.proxy.repairs.responses.shapes import fill, settle
from wirecheck.rules.asked import forbids_parallel_calls, has_hidden_context, offered_functions, tool_choice
from wirecheck.wire.apis.anthropic.assembler import AnthropicReply
from wirecheck.wire.apis.anthropic.dialect import output_format
from wirecheck.wire.apis.forms import objects_at
from wirecheck.wire.finish import Claim, claim_of
from wirecheck.wire.jsontext import as_dict, as_str, as_text, parse_json
from wirecheck.wire.schema import schema_errors, takes_no_arguments

_SYNONYMS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal"}


def repair_head(message: Json, asked: Json, log: RepairLog) -> None:
    named = {
        "id": as_str(message.get("id")) or f"msg_{uuid4().hex[:24]}",
        "model": message.get("model") or asked.get("model"),
    }
    settle(message, "envelope", log, type="message", **named)
    fill(message, "envelope", log, role="assistant")
    if "stop_sequence" not in message and log.use("envelope"):
        message["stop_sequence"] = None
    repair_usage(message, log, "input_tokens", "output_tokens")


def repair_usage(holder: Json, log: RepairLog, *needed: str) -> None:
    """SDKs raise where a count is absent, so this API has no way to leave one unknown."""
    given = as_dict(holder.get("usage"))
    counts = {
        name: int(value) for name, value in given.items() if name.endswith("_tokens") and as_str(value)[:19].isdecimal()
    }
    lacking = {name: 0 for name in needed if type((given | counts).get(name)) is not int}
    if (counts or lacking) and isinstance(holder.get("usage") or {}, dict) and log.use("usage"):
        holder["usage"] = given | counts | lacking
        if lacking:
            log.unrepaired["the server gave no token count, so the proxy sends 0"] = None


def lacks_input(reply: AnthropicReply, asked: Json) -> bool:
    """Whether a call has no input, and its tool is not shown to need none."""
    schemas = {name: as_dict(tool.get("parameters")) for name, tool in offered_functions(asked).items()}
    return any(not call.parsed and not takes_no_arguments(schemas.get(call.name)) for call in reply.tool_calls)


def repair_ending(ending: Json, reply: AnthropicReply, log: RepairLog, *, in_doubt: bool) -> None:
    """`ending` holds the stop reason. After half a call, no word becomes one that clients take for a success."""
    has_half_a_call = in_doubt or any(call.parsed is None for call in reply.tool_calls)
    if claim_of(reply.stop_reason) is Claim.SUCCESS and has_half_a_call:
        return
    reason = _SYNONYMS.get(reply.stop_reason or "", reply.stop_reason)
    if reason == "end_turn" and reply.tool_calls:
        reason = "tool_use"
    elif reason == "end_turn" and reply.stop_sequence:
        reason = "stop_sequence"
    if reason:
        settle(ending, "finish-reason", log, stop_reason=reason)


class CallIds:
    """Anthropic refuses a conversation in which an id comes twice, and agents key their calls by it."""

    def __init__(self, asked: Json, log: RepairLog) -> None:
        earlier = objects_at(asked, ("messages", "content", {"type": "tool_use"}))
        self._taken, self._log = {"", *(as_text(block.get("id")) for block in earlier)}, log
        self._sent: dict[str, str] = {}
        """The client's id for each of the server's."""
        self._before_restart: dict[str, str] = {}

    def restart(self) -> None:
        """The message starts again. A call that then comes again keeps its id, or it would pass for a second call."""
        self._before_restart = dict(self._sent)

    def is_replayed(self, block: Json) -> bool:
        return as_str(block.get("id")) in self._before_restart

    def repair(self, block: Json) -> None:
        given = as_str(block.get("id"))
        if self.is_replayed(block):
            block["id"] = self._before_restart[given]
            self._log.report("the message started again, and a call came twice")
        elif given in self._taken and self._log.use("tool-id"):
            block["id"] = f"toolu_{uuid4().hex[:24]}"
        self._taken.add(as_str(block.get("id")))
        if given:
            self._sent.setdefault(given, block["id"])


def check_output(reply: AnthropicReply, asked: Json, log: RepairLog) -> None:
    """Nothing here can be repaired, only told. The problems never quote the output."""
    if _SYNONYMS.get(reply.stop_reason or "", reply.stop_reason) not in ("end_turn", "tool_use"):
        return
    offered, (choice, names), calls = offered_functions(asked), tool_choice(asked), reply.tool_calls
    for call in calls:
        if call.name not in offered:
            if not has_hidden_context(asked):
                log.report("the model called a tool that the request does not offer")
        elif call.parsed is None:
            log.report(f"the input of {call.name} is not one JSON object")
        elif problems := schema_errors(as_dict(offered[call.name].get("parameters")), call.parsed):
            log.report(f"the input of {call.name} fails its schema at {problems[0].partition(': ')[0]}")
    if has_hidden_context(asked):
        return
    if choice == "required" and not any(call.name in names or not names for call in calls):
        log.report(f"the model did not call {' or '.join(names) or 'a tool'}, as tool_choice demands")
    if calls and choice == "none":
        log.report('the model called a tool under tool_choice "none"')
    if len(calls) > 1 and forbids_parallel_calls(asked):
        log.report(f"the model made {len(calls)} calls where the request allows one")
    if (wanted := output_format(asked)) and not calls:
        try:
            problems = schema_errors(as_dict(wanted.get("schema")), parse_json(reply.text))
        except ValueError:
            problems = ["$"]
        if problems:
            log.report(f"the output fails its schema at {problems[0].partition(': ')[0]}")
