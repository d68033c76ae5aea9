"""`--model FROM=TO`: gives a request the server's name for its model, before anything else sees the request."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from urllib.parse import quote, unquote_to_bytes

from wirecheck.wire.exchange import Request
from wirecheck.wire.jsontext import as_dict, as_str, parse_json, to_json_bytes
from wirecheck.wire.reading import api_of
from wirecheck.wire.text import quoted

# As Azure, Bedrock and Vertex write it, and as one model is looked up. A name may hold a colon itself.
_IN_PATH = re.compile(rb"(/(?:deployments|models?)/)([^/]+?)(?=/|$|:(?:streamR|r)awPredict$)")


def parse_model_names(values: Iterable[str]) -> dict[str, str]:
    """Raises ValueError."""
    names: dict[str, str] = {}
    for value in values:
        old, _, new = (part.strip() for part in value.partition("="))
        if not (old and new and value.isprintable()) or "=" in new:
            raise ValueError(
                "--model takes the application's name for a model and the server's, as in gpt-4o=llama3, "
                f"and not {quoted(value)}"
            )
        if names.setdefault(old, new) != new:
            raise ValueError(f"--model maps {quoted(old)} twice, to {quoted(names[old])} and to {quoted(new)}")
    return names


class ModelNames:
    def __init__(self, names: Mapping[str, str], warn: Callable[[str], None]) -> None:
        self._names = names
        self._warn = warn
        self._has_warned = False
        self.unused = list(names)
        """The application's names that no request has had."""

    def in_path(self, path: bytes) -> bytes:
        def renamed(found: re.Match[bytes]) -> bytes:
            name = self._new_name(unquote_to_bytes(found[2]).decode(errors="replace"))
            return found[1] + quote(name, safe=":@").encode() if name else found[0]

        return _IN_PATH.sub(renamed, path)

    def in_body(self, request: Request) -> Request:
        """A request that names no such model keeps its bytes."""
        if not self._names or request.method != "POST":
            return request
        try:
            body = as_dict(parse_json(request.body))
        except ValueError:
            self._warn_unread(request)
            return request
        if not (name := self._new_name(as_str(body.get("model")))):
            return request
        data, headers = to_json_bytes(body | {"model": name}), dict(request.headers)
        if "content-length" in headers:
            headers["content-length"] = str(len(data))
        return replace(request, headers=headers, body=data)

    def _new_name(self, name: str) -> str:
        if name in self.unused:
            self.unused.remove(name)
        return self._names.get(name, "")

    def _warn_unread(self, request: Request) -> None:
        if api_of(request.method, request.url) and not self._has_warned:
            self._has_warned = True
            self._warn("--model was not applied to a request whose body is too large, compressed or not JSON.")
