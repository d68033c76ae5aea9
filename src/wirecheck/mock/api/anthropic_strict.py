"""What Anthropic's compiler of strict schemas refuses."""

from graphlib import CycleError, TopologicalSorter

from wirecheck.mock.api.errors import Refusal
from wirecheck.mock.call import Json
from wirecheck.mock.model.values import subschemas
from wirecheck.wire.jsontext import as_dict, as_list, as_str

_MOST_OPTIONAL, _MOST_UNIONS = 24, 16


def check_strict(schemas: list[Json]) -> None:
    """The limits hold for all the strict schemas of a request together."""
    if any(map(_is_recursive, schemas)):
        raise Refusal("Invalid schema: a strict schema must not refer to itself.")
    optional = unions = 0
    for part in subschemas(schemas):
        for name, field in as_dict(part.get("properties")).items():
            if not isinstance(field, dict):
                raise Refusal(f"Invalid schema: in a strict schema, the property {name[:80]!r} must be an object.")
            optional += name not in as_list(part.get("required"))
            unions += "anyOf" in field or len(as_list(field.get("type"))) > 1
    if optional > _MOST_OPTIONAL:
        raise Refusal(f"The strict schemas have {optional} optional parameters, and the limit is {_MOST_OPTIONAL}.")
    if unions > _MOST_UNIONS:
        raise Refusal(f"The strict schemas have {unions} parameters with unions, and the limit is {_MOST_UNIONS}.")


def _is_recursive(schema: Json) -> bool:
    holders = ("$defs", "definitions")
    named = {f"#/{holder}/{name}": each for holder in holders for name, each in as_dict(schema.get(holder)).items()}
    named["#"] = {keyword: value for keyword, value in schema.items() if keyword not in holders}
    references = {name: {as_str(part.get("$ref")) for part in subschemas(each)} for name, each in named.items()}
    try:
        TopologicalSorter(references).prepare()
    except CycleError:
        return True
    return False
