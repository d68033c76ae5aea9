"""How a dialect lists the legal ways to write the same thing."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

Body = dict[str, Any]
Place = tuple[str | Mapping[str, object], ...]
"""Leads to objects in a request. A name steps into a field, and through any list; a mapping keeps those that match."""


@dataclass(frozen=True)
class Form:
    write: Callable[[Body], Body]
    is_in: Callable[[Body], object]
    streamed: bool | None = None
    """Set where it exists only in streamed requests, or only in others."""
    what: str = ""
    """A noun phrase for reports."""
    layer: str = ""
    """A form with a layer is tested with no further declaration, as a part of `LAYER.forms`."""
    needs: tuple[str, ...] = ()
    """What a request must hold for it to be written: the names of shapes, or of other forms."""
    takes: tuple[str, ...] = ()
    """Two forms that take the same thing cannot be in one request."""
    bare: bool | None = False
    """The form goes only in a request of one plain message. None goes in any."""
    proven: bool = True
    """The vendor's own service is known to take it, so a refusal is a fault."""
    deep: bool = False
    """A default run leaves it out."""


NO_CHANGE = Form(dict, lambda _: False)
"""A prompt that only some APIs take names such a form, which only those have."""


def in_layer(layer: str, *needs: str, **forms: Form) -> dict[str, Form]:
    return {name: replace(form, layer=layer, needs=(*needs, *form.needs)) for name, form in forms.items()}


def objects_at(node: object, place: Place) -> Iterator[Body]:
    if isinstance(node, list):
        for item in node:
            yield from objects_at(item, place)
    elif isinstance(node, dict):
        if not place:
            yield node
        elif isinstance(step := place[0], str):
            yield from objects_at(node.get(step), place[1:])
        elif matches(node, step):
            yield from objects_at(node, place[1:])


def edited(node: Any, place: Place, change: Callable[[Body], Body]) -> Any:
    if isinstance(node, list):
        return [edited(item, place, change) for item in node]
    if not isinstance(node, dict):
        return node
    if not place:
        return change(node)
    if isinstance(step := place[0], str):
        return node | {step: edited(node[step], place[1:], change)} if step in node else node
    return edited(node, place[1:], change) if matches(node, step) else node


def matches(node: Body, wanted: Mapping[str, object]) -> bool:
    return all(node.get(name) == value for name, value in wanted.items())


def at(place: Place, change: Callable[[Body], Body], is_it: Callable[[Body], object], **terms: Any) -> Form:
    return Form(
        lambda body: edited(body, place, change), lambda body: any(map(is_it, objects_at(body, place))), **terms
    )


def valued(path: str, value: object, place: Place = (), *, what: str = "", exact: bool = True, **terms: Any) -> Form:
    """A field with this value. A dotted path makes the objects on its way. Unless `exact`, any value is this form."""
    *outer, name = path.split(".")

    def put(node: Body, steps: list[str] = outer) -> Body:
        return node | ({steps[0]: put(node.get(steps[0]) or {}, steps[1:])} if steps else {name: value})

    def holds(node: Body) -> bool:
        found = (each[name] for each in objects_at(node, tuple(outer)) if name in each)
        return any(is_same(each, value) if exact else each is not None for each in found)

    what = what or (f"{path}: {str(value).lower()}" if exact else f"the {path} field")
    return at(place, put, holds, **{"what": what, "takes": (f"{place}{path}",)} | terms)


def spelled_out(name: str, value: object, **terms: Any) -> Form:
    """A field with the value that it has anyway."""
    return Form(lambda body: {name: value} | body, lambda body: name in body and is_same(body[name], value), **terms)


def null_for(*names: str) -> Form:
    return Form(lambda body: body | {name: body.get(name) for name in names}, lambda body: None in body.values())


def is_same(found: object, value: object) -> bool:
    return found == value and type(found) is type(value)
