"""Which requests of a run are the application's own, and what of the application's such a request holds."""

from wirecheck.contracts.evidence import askers_of, citing_results
from wirecheck.probes.catalogue import probe_of
from wirecheck.report.entries import listed
from wirecheck.wire.jsontext import as_list, to_json_text
from wirecheck.wire.modes import LIMIT_FIELDS
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import Result, Run
from wirecheck.wire.text import counted, one_line

PLAIN_FIELDS = frozenset(
    {"model", "messages", "input", "stream", "stream_options", "temperature", "store", *LIMIT_FIELDS}
)
PLAIN_HEADERS = frozenset(
    {
        *("accept", "accept-encoding", "content-type", "content-length", "user-agent", "host", "connection"),
        *("authorization", "x-api-key", "api-key", "anthropic-version", "anthropic-beta"),
    }
)
_LISTS = {"messages": "message", "input": "input item", "tools": "tool definition", "functions": "function definition"}
_TEXTS = {"input": "the input", "instructions": "the instructions", "system": "the system prompt"}


def is_built_in(result: Result) -> bool:
    return bool(probe_of(result.id))


def built_in_exchanges(run: Run) -> set[int]:
    """The positions of the requests that wirecheck wrote itself. One in doubt is not among them."""
    only_built_in = bool(run.results) and all(map(is_built_in, run.results))
    is_made_up = not run.soak.recorded if run.soak else only_built_in
    # What no check asked for is the engine's, as in calibration, if a built-in probe stands on it.
    users = (asked or cited for asked, cited in zip(askers_of(run), citing_results(run), strict=True))
    return {
        position
        for position, ids in enumerate(users)
        if not run.exchanges[position].source and (is_made_up or any(map(probe_of, ids)))
    }


def held_by(reading: Reading) -> str:
    """A sentence for whoever is about to pass the request's curl line on."""
    request, held, others = reading.exchange.request, [], []
    for name, value in reading.request.items():
        if name in _LISTS and as_list(value):
            held.append(f"{counted(len(value), _LISTS[name])} ({counted(len(to_json_text(value)), 'character')})")
        elif name in _TEXTS and value:
            held.append(f"{_TEXTS[name]} ({counted(len(to_json_text(value)), 'character')})")
        elif name not in PLAIN_FIELDS and isinstance(value, str | list | dict) and value:
            others.append(one_line(name, 40))
    if request.body and not reading.request:
        held.append(f"a body of {counted(len(request.body), 'byte')}")
    headers = [one_line(name, 40) for name in request.headers if name not in PLAIN_HEADERS]
    for noun, names in (("field", others), ("header", headers)):
        if names:
            held.append(f"the {noun if len(names) == 1 else noun + 's'} {', '.join(names)}")
    masked = ", with their text masked" if reading.exchange.content_redacted else ""
    return f"This is made from your own request. It still holds {listed(held) or 'its URL'}{masked}."
