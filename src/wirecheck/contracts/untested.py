"""Names what the rows of a derived contract send, and do not test the effect of."""

from collections.abc import Iterator

from wirecheck.contracts.features_used import features_used, terms_of
from wirecheck.experiment.calls import Reply
from wirecheck.probes.own_requests import PATHS
from wirecheck.probes.workload.sketch import SCHEMA_KEYS, Body, Workload, filled, slot_at
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.jsontext import as_dict, as_int, as_list, to_json_bytes
from wirecheck.wire.modes import LIMIT_FIELDS
from wirecheck.wire.reading import Reading
from wirecheck.wire.vocabulary import Verdict
from wirecheck.wire.walking import Node, removed, walk

_CARRY_THE_CONVERSATION = {"role", "type", "content", "text", "output", "input", "arguments", "description"}
_CARRY_THE_CONVERSATION |= {"call_id", "tool_call_id", "tool_use_id", "media_type", "messages", "tools"}
_IN_A_CALL_OR_TOOL = ("function", "[function]", "[function_call]", "[tool_use]", "tools[]", "[custom]", "[namespace]")


def settings_without_a_test(workload: Workload, streamed: bool, *, has_probe_rows: bool) -> Iterator[str]:
    """Yields the fields that the server must take, and of which no row shows that they do anything."""
    sketch = workload.whole | ({"stream": True} if streamed else {})
    body = filled(sketch)
    tested = _effects_tested(workload, body) if has_probe_rows else set()
    for node in {node.place: node for node in walk(sketch) if _is_a_setting(node, workload)}.values():
        without = body
        for each in reversed([each for each in walk(body) if each.place == node.place]):
            without = removed(without, each.path)
        if not tested or _effects_tested(workload, without) >= tested:
            yield _name(node)
    stops = (node.value for node in walk(sketch) if node.key in ("stop", "stop_sequences"))
    if any(isinstance(stop, str) and stop != stop.strip() for stop in stops):
        yield "white space in a stop string"


def unreached_limits(workload: Workload) -> dict[str, int]:
    """Returns the token limits that no recorded answer came up to."""
    limits = {name: as_int(workload.request.get(name)) or 0 for name in LIMIT_FIELDS}
    return {name: limit for name, limit in limits.items() if limit > workload.replies.longest_answer > 0}


def _is_a_setting(node: Node, workload: Workload) -> bool:
    is_a_field = bool(node.path) and isinstance(node.path[-1], str) and node.place != "stream"
    has_fields = bool(as_dict(node.value)) or any(map(as_dict, as_list(node.value)))
    if not is_a_field or has_fields or slot_at(node):
        return False
    if any(step in SCHEMA_KEYS for step in node.path):
        return False
    if "cache_control" in node.path:
        return node.key != "type" or not workload.replies.cached_tokens
    if node.path[0] not in ("messages", "input", "tools", "system"):
        return True
    if node.value in (None, []):
        return False
    is_of_a_call = node.key in ("id", "name") and node.place.rpartition(".")[0].endswith(_IN_A_CALL_OR_TOOL)
    return node.key not in _CARRY_THE_CONVERSATION and not (is_of_a_call and node.place != "input[function_call].id")


def _name(node: Node) -> str:
    if "cache_control" in node.path:
        return "cache_control" if node.key == "type" else f"cache_control.{node.key}"
    if node.path[0] in ("messages", "input", "tools", "system"):
        return node.key
    return node.place.partition(".*")[0].partition("[")[0]


def _effects_tested(workload: Workload, body: Body) -> set[str]:
    """Returns the rows that such a request gets, of those that fail where their feature is taken and ignored."""
    request = Request("POST", f"http://recorded{PATHS[workload.api]}", {}, to_json_bytes(body))
    names = (str(used._replace(mode="")) for used in features_used(Reply(0, Reading(Exchange(request, Response(200))))))
    return {name for name in names if not {Verdict.ACCEPTED, Verdict.IGNORED} & set(terms_of(name)[1])}
