"""The forms in `derived.tsv`, which `scripts/generate_forms.py` makes from the schemas, the SDKs and real traffic."""

import csv
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib.resources import files
from typing import Any, NamedTuple

from wirecheck.wire.apis.forms import NO_CHANGE, Body, Form, Place, edited, is_same, matches, objects_at
from wirecheck.wire.jsontext import as_dict

ABSENT, ALL_APIS = "absent", "chat responses anthropic"
ORDER, TOOL_SCHEMA, TOOL_ROOT, OUTPUT_SCHEMA = "order", "tool_schema", "tool_root", "output_schema"
"""The sites of the rows that are about a prompt, and not about one API's fields."""
SPARE_TOOL, SPARE_CALL = "spare_tool", "spare0001"
"""The name of a tool, and the id of a call, whose fields a form may take away without harm to the others."""
MARKER = "cache_control"
_MARKER_SLOTS = 3
"""Anthropic takes four markers in a request. One is left for the form `cached_turn`."""


class FormRow(NamedTuple):
    name: str
    apis: str
    site: str
    field: str
    """A dotted path in the site's objects, a keyword, or two kinds of turn."""
    value: str
    """JSON, or `ABSENT`."""
    basis: str
    """Why the vendor is known to take it. `schema` where nothing shows that."""
    uses: int
    """How many of the recorded requests have it."""


def _rows() -> list[FormRow]:
    lines = (files("wirecheck.wire.apis") / "derived.tsv").read_text("utf-8").splitlines()
    table = csv.reader((line for line in lines if not line.startswith("#")), delimiter="\t", quoting=csv.QUOTE_NONE)
    return [
        FormRow(name, apis, site, path, value, basis, int(uses)) for name, apis, site, path, value, basis, uses in table
    ]


ROWS = _rows()


@dataclass(frozen=True)
class Site:
    """A kind of object in a request, whose fields are varied."""

    place: Place
    what: str
    layer: str
    needs: tuple[str, ...] = ()
    """The shapes that put such an object in a request."""
    replaces: tuple[str, ...] = ()
    """The fields that we write ourselves, and that a form may change or leave out. It leaves any other as it is."""
    only: Mapping[str, object] = field(default_factory=dict)
    """Matches the one object in which they may be replaced, which the shape `spare` adds."""
    spare: str = ""
    terms: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For single fields, the terms of their forms."""
    prepare: Callable[[Body], Body] = dict
    """Writes a request so that it has such objects."""


def derived_forms(api: str, sites: Mapping[str, Site]) -> dict[str, Form]:
    forms: dict[str, Form] = {}
    markers = 0
    for row in ROWS:
        if api not in row.apis.split():
            continue
        if row.site not in sites:
            if row.apis != ALL_APIS:
                forms[row.name] = NO_CHANGE
            continue
        form = field_form(row, sites[row.site])
        if _is_marker(row):
            markers += 1
            form = replace(form, takes=(*form.takes, f"marker {markers % _MARKER_SLOTS}"))
        forms[row.name] = form
    return forms


def field_form(row: FormRow, site: Site) -> Form:
    *outer, name = row.field.split(".")
    is_absent, may_replace = row.value == ABSENT, row.field in site.replaces
    value = None if is_absent else json.loads(row.value)
    is_in_spare = may_replace and bool(site.only)

    def put(node: Body, steps: list[str]) -> Body:
        if steps:
            return node | {steps[0]: put(as_dict(node.get(steps[0])), steps[1:])}
        if is_absent:
            return {key: kept for key, kept in node.items() if key != name}
        return node | {name: value} if may_replace or name not in node else node

    def write(body: Body) -> Body:
        body = site.prepare(body)
        targets = [each for each in objects_at(body, site.place) if not is_in_spare or matches(each, site.only)]
        if _is_marker(row):
            # Anthropic takes few markers, and wants one with a long life before the others.
            targets = targets[:1] if "ttl" in row.value else targets[-1:]
        chosen = set(map(id, targets))
        written: Body = edited(body, site.place, lambda node: put(node, outer) if id(node) in chosen else node)
        return written

    def is_in(body: Body) -> bool:
        holders = objects_at(body, (*site.place, *outer))
        if is_absent:
            return any(name not in each for each in holders)
        return any(name in each and is_same(each[name], value) for each in holders)

    terms = dict(site.terms.get(row.field.partition(".")[0], {}))
    needs = (*site.needs, *terms.pop("needs", ()), *([site.spare] if is_in_spare else []))
    takes = (f"{site.place}{row.field}", *terms.pop("takes", ()))
    if not needs:
        terms.setdefault("bare", None)
    what = _described(row, site)
    return Form(
        write, is_in, what=what, layer=site.layer, needs=needs, takes=takes, proven=row.basis != "schema", **terms
    )


def _is_marker(row: FormRow) -> bool:
    return row.field == MARKER and row.value != "null"


def _described(row: FormRow, site: Site) -> str:
    if row.value == ABSENT:
        return f"{site.what} without {row.field}"
    setting = f"{row.field}: {row.value.strip(chr(34)) or row.value}"
    return f"{setting} in {site.what}" if site.place else setting
