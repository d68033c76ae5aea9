"""Tables that say what each field of a JSON object must hold, and the walk that holds a value against one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from wirecheck.rules.rule import Hit, Rule
from wirecheck.wire.jsontext import to_json_text
from wirecheck.wire.scrubbing import is_placeholder
from wirecheck.wire.sse import Event
from wirecheck.wire.text import quoted

NULL = type(None)

_TYPE_NAMES = {
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "a boolean",
    list: "an array",
    dict: "an object",
    NULL: "null",
}


@dataclass(frozen=True, slots=True)
class Field:
    types: tuple[type, ...]
    absent: Rule | None
    """Broken by a field that is not there, or is null or "" when it may not be."""
    wrong_type: Rule
    wrong_value: Rule
    values: tuple[str, ...] | None = None
    may_be_empty: bool = False
    fields: "Shape | None" = None
    by_type: "dict[str, Shape] | None" = None
    """Further fields of an object, by the value of its `type`."""
    items: "Field | None" = None


Shape = dict[str, Field]
_Fault = tuple[Rule, str, str]


@dataclass(frozen=True, slots=True)
class Grades:
    """The rules that a layer's fields answer to, where a field has no rule of its own."""

    absent: Rule
    wrong_type: Rule
    wrong_value: Rule

    def required(self, *types: type, absent: Rule | None = None, wrong: Rule | None = None, **details: Any) -> Field:
        """`details` are further attributes of the `Field`. Numbers may not be negative, unless floats are allowed."""
        return Field(types, absent or self.absent, wrong or self.wrong_type, wrong or self.wrong_value, **details)

    def optional(self, *types: type, wrong: Rule | None = None, **details: Any) -> Field:
        """May be absent, null or empty."""
        wrong_type, wrong_value = wrong or self.wrong_type, wrong or self.wrong_value
        return Field((*types, NULL), None, wrong_type, wrong_value, may_be_empty=True, **details)

    def objects(self, fields: Shape, by_type: dict[str, Shape] | None = None) -> Field:
        """For the items of an array."""
        return self.required(dict, absent=self.wrong_type, fields=fields, by_type=by_type)


def misfits(value: dict[str, Any], shape: Shape, event: Event | None = None, path: str = "$") -> Iterator[Hit]:
    """One hit for each rule that `value` breaks, which names the first few fields that break it."""
    by_rule: dict[str, tuple[Rule, str, dict[str, str]]] = {}
    for rule, steps, complaint in _object_faults(value, shape):
        complaints = by_rule.setdefault(rule.id, (rule, path + steps, {}))[2]
        complaints.setdefault(steps.rpartition(".")[2].partition("[")[0], complaint)
    for rule, place, complaints in by_rule.values():
        summary = "; ".join(f"`{name}` {complaint}" for name, complaint in list(complaints.items())[:4])
        yield rule.hit(summary, place, event)


def shown(value: object) -> str:
    """A value from the wire, short enough for a summary."""
    if isinstance(value, dict | list):
        return _TYPE_NAMES[type(value)]
    return quoted(value, 40) if isinstance(value, str) else to_json_text(value)[:40]


def _object_faults(value: dict[str, Any], shape: Shape) -> list[_Fault]:
    faults: list[_Fault] = []
    for name, field in shape.items():
        if name in value:
            if found := _faults(value[name], field):
                faults += ((rule, f".{name}{steps}", complaint) for rule, steps, complaint in found)
        elif field.absent:
            faults.append((field.absent, f".{name}", "is absent"))
    return faults


def _faults(value: Any, field: Field) -> list[_Fault] | None:
    kind = type(value)
    if kind not in field.types:
        if value is None and field.absent:
            return [(field.absent, "", "is null")]
        if is_placeholder(value):
            return None
        return [(field.wrong_type, "", f"is {shown(value)}, not {_TYPE_NAMES[field.types[0]]}")]
    if kind is str:
        if not value:
            return None if field.may_be_empty or not field.absent else [(field.absent, "", "is empty")]
        if field.values and value not in field.values and not is_placeholder(value):
            return [(field.wrong_value, "", f"is {shown(value)}, not {' or '.join(map(quoted, field.values))}")]
    elif kind is dict:
        faults = _object_faults(value, field.fields) if field.fields else []
        if field.by_type and type(tag := value.get("type")) is str and tag in field.by_type:
            faults += _object_faults(value, field.by_type[tag])
        return faults
    elif kind is list and field.items:
        return _item_faults(value, field.items)
    elif kind is int and value < 0 and float not in field.types:
        return [(field.wrong_value, "", f"is negative ({shown(value)})")]
    return None


def _item_faults(items: list[Any], field: Field) -> list[_Fault]:
    # Only the first of each kind is kept, so that a million bad items cost no memory.
    first: dict[tuple[str, str], _Fault] = {}
    for position, item in enumerate(items):
        for rule, steps, complaint in _faults(item, field) or ():
            first.setdefault(
                (rule.id, steps.rpartition(".")[2].partition("[")[0]), (rule, f"[{position}]{steps}", complaint)
            )
    return list(first.values())
