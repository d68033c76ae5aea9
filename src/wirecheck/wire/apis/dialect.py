"""What each API must supply, so that a feature can be tested in it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping

from wirecheck.wire.answer import Answer
from wirecheck.wire.apis.forms import Body, Form
from wirecheck.wire.apis.unread import Fields, Unread, unread_in, whole
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.reading import Api, Reading

__all__ = ["Body", "Dialect", "Inexpressible", "present"]


class Inexpressible(Exception):
    """The API has no way to ask for this; the message names it."""


class Dialect(ABC):
    api: Api
    title: str
    path: str
    limit_fields: tuple[str, ...]
    least_limit: int
    """The lowest limit that the API's own makers accept."""
    usage_forms: tuple[str, ...] = ()
    """The forms that a streamed request needs, to be told its usage."""
    same_names: Mapping[str, type | tuple[type, ...]]
    """The settings that are written as they are, each with the types that it may have."""
    lacks: frozenset[str]
    """The settings that it cannot express."""
    reads: Fields
    """What `_read` takes from a request."""
    forms: Mapping[str, Form]

    def headers(self, body: Body) -> dict[str, str]:
        """The headers that a request with this body needs, beside the key."""
        return {}

    def encode(self, prompt: Prompt, model: str, *, streamed: bool = False) -> Body:
        """Raises Inexpressible."""
        unknown = [
            name for name in prompt.forms if name not in self.forms or self.forms[name].streamed is (not streamed)
        ]
        if prompt.limit_field and prompt.limit_field not in self.limit_fields:
            unknown.append(prompt.limit_field)
        if lacking := [*sorted(prompt.settings & self.lacks), *unknown]:
            raise Inexpressible(lacking[0])
        settings = {prompt.limit_field or self.limit_fields[0]: prompt.limit}
        settings |= {name: getattr(prompt, name) for name in self.same_names}
        body = {"model": model} | present(self._write(prompt) | settings) | ({"stream": True} if streamed else {})
        for name in prompt.forms:
            body = self.forms[name].write(body)
        return body

    def decode(self, body: Body, *, with_forms: bool = True) -> Prompt:
        """What a recorded request asks for. It leaves out what it does not know, so never send the result instead."""
        settings = {name: body[name] for name, kind in self.same_names.items() if isinstance(body.get(name), kind)}
        for name in self.limit_fields:
            if type(body.get(name)) is int:
                settings |= {"limit": body[name], "limit_field": "" if name == self.limit_fields[0] else name}
        forms = tuple(name for name, form in self.forms.items() if with_forms and form.is_in(body))
        return self._read(body).but(**settings, forms=forms)

    def unread(self, body: Body) -> Iterator[Unread]:
        """What `decode` leaves out of a request, such as cache markers and blocks of other types."""
        return unread_in(body, {**whole("model", "stream", *self.same_names, *self.limit_fields), **self.reads})

    @abstractmethod
    def answer(self, reading: Reading) -> Answer:
        """Empty where the reply holds none."""

    @abstractmethod
    def is_own(self, reading: Reading) -> bool:
        """Whether a success is this API's at all: some servers answer every path with 200."""

    @abstractmethod
    def _write(self, prompt: Prompt) -> Body:
        """The fields other than the model, the limit and `same_names`. Those that are None are left out."""

    @abstractmethod
    def _read(self, body: Body) -> Prompt:
        """The reverse of `_write`. It never raises, whatever the body holds."""


def present(fields: Body) -> Body:
    return {name: value for name, value in fields.items() if value is not None}
