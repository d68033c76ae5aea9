"""python -m benchmarks.coverage: how much of what real clients send to OpenAI the default run sends too.

A request is reduced to its features and forms with no help from wirecheck's own lists: each field, under the kind of
item, part or tool that holds it, with the kind of its value; and each keyword of each schema. The derived forms are
then looked for in the bytes of the requests on which their verdicts rest.
"""

import json
from collections import Counter
from functools import cache

from tests.faults.truth import check
from tests.support.recorded import CLIENTS, EXCHANGES
from wirecheck.probes.generated.combinations import INGREDIENTS
from wirecheck.wire.apis.derived import ROWS
from wirecheck.wire.modes import MODES
from wirecheck.wire.reading import Reading

TARGET = 0.95
ROUTES = ("completions", "responses", "embeddings")
_ENUMERATIONS = ("effort", "summary", "tool_choice", "include[]", "detail", "verbosity", "tier", "truncation", "format")
_OF_FORMS = (".forms", ".schema_only")
_FREE_KEYS = ("metadata", "client_metadata", "logit_bias")
_RUN_BY_OPENAI = ("web_search", "file_search", "mcp", "web_search_call")
"""Their own fields only set up a service of OpenAI's, so each counts as one form."""


def forms_in(value, path):
    if isinstance(value, list):
        yield from [f"{path}=[]"] * (not value)
        for item in value:
            yield from forms_in(item, f"{path}[]")
    elif isinstance(value, dict):
        kind = ":".join(str(value[key]) for key in ("type", "role") if key in value)
        path += f"<{kind}>" * bool(kind)
        fields = {} if kind in _RUN_BY_OPENAI else {k: v for k, v in value.items() if k not in ("type", "role")}
        yield from [path] * (not fields)
        for name, inner in fields.items():
            if name in ("parameters", "schema") and inner:
                yield from keywords_in(inner, f"{path.partition('.')[0]}.{name}")
            else:
                yield from [f"{path}.{name}"] if name in _FREE_KEYS else forms_in(inner, f"{path}.{name}")
    else:
        literal = value in (None, "") or isinstance(value, bool) or path.endswith(_ENUMERATIONS)
        yield f"{path}={json.dumps(value) if literal else 'text' if isinstance(value, str) else 'number'}"


def keywords_in(schema, path):
    for keyword, value in schema.items() if isinstance(schema, dict) else ():
        shown = value if keyword == "type" and isinstance(value, str) else "empty" if value in ({}, []) else ""
        yield f"{path}:{keyword} {shown}".strip()
        below = value.values() if keyword in ("properties", "$defs") else value if isinstance(value, list) else [value]
        for child in below:
            yield from keywords_in(child, path)


def real_requests():
    """Pairs of a route and a body."""
    for line in EXCHANGES.read_text("utf-8").split("\n")[:-1]:
        exchange = json.loads(line)
        route = exchange["request"]["url"].rpartition("/")[2]
        if exchange["provider"] == "api.openai.com" and exchange["response"]["status"] == 200 and route in ROUTES:
            yield route, json.loads(exchange["request"]["body"])
    for path in sorted(CLIENTS.glob("*.json")):
        for sent in json.loads(path.read_text("utf-8")).values():
            if isinstance(sent, dict) and "body" in sent:
                yield ROUTES["messages" not in sent["body"]], sent["body"]


def default_runs():
    """Efforts and reasoning items go only to a model that reasons."""
    return check([]), check(["legal-thinks-first"])


def measure(*runs):
    """The number of requests, in how many each form is used, and the forms that the run did not send."""
    requests = [set(forms_in(body, route)) for route, body in real_requests()]
    sent = {
        form
        for run in runs
        for exchange in run.exchanges
        for form in forms_in(Reading(exchange).request, exchange.request.url.rpartition("/")[2])
    }
    used = Counter(form for forms in requests for form in forms)
    return requests, used, set(used) - sent


def derived_forms(run):
    """The ids of the results of the derived forms, and those of them whose form is in no request that they cite."""
    names = {row.name for row in ROWS}
    due = [each for each in run.results if each.mode and each.part in names and each.feature.endswith(_OF_FORMS)]

    @cache
    def received(position, mode):
        body = json.loads(run.exchanges[position].request.body)
        is_in_mode = bool(body.get("stream")) == MODES[mode].streamed
        return MODES[mode].dialect.decode(body) if is_in_mode else None

    def is_sent(result):
        prompts = (received(position, result.mode) for position in result.deciding[:1])
        return any(prompt and INGREDIENTS[result.part].use.is_in(prompt) for prompt in prompts)

    return [each.id for each in due], [each.id for each in due if not is_sent(each)]


if __name__ == "__main__":
    requests, used, missing = measure(*(runs := default_runs()))
    print(f"{len(requests)} requests hold {len(used)} different forms, {used.total()} times in all.")
    print(f"Sent by the default run: {1 - len(missing) / len(used):.1%} of the different forms,", end=" ")
    print(f"{1 - sum(used[form] for form in missing) / used.total():.1%} of their uses,", end=" ")
    print(f"and every form of {sum(not forms & missing for forms in requests) / len(requests):.1%} of the requests.")
    print("Left out:", *(f"{used[form]:4} {form}" for form in sorted(missing)), sep="\n")
    due, unsent = derived_forms(runs[0])
    print(
        f"Derived forms, counted in each mode: {len(due) - len(unsent)} of {len(due)} are in the bytes sent.", *unsent
    )
