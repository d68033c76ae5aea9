"""A request as a POSIX shell command that sends the same bytes, with no key and nothing that a terminal acts on."""

import re
import shlex

from wirecheck.wire.credentials import MASK, is_secret_name
from wirecheck.wire.exchange import Exchange, Request
from wirecheck.wire.text import inert, one_line

EMBEDDING_KEY_VARIABLE = "WIRECHECK_EMBEDDING_API_KEY"
_SET_BY_CURL = ("host", "content-length", "connection", "transfer-encoding", "accept-encoding", "user-agent")
_USUAL_KEY_HEADERS = ("authorization", "api-key", "x-api-key")
_ARGUMENT_BYTES = 100_000
"""Linux refuses a single argument of 128 KiB."""


def key_variable_of(exchange: Exchange, usual: str = "WIRECHECK_API_KEY") -> str:
    """A curl line must not send the endpoint's key to the host of its embeddings."""
    return EMBEDDING_KEY_VARIABLE if exchange.purpose and exchange.purpose.embedding_key else usual


def curl_line(request: Request, key_variable: str = "WIRECHECK_API_KEY") -> str:
    """Where the key was masked, the shell puts in `key_variable`. Any other secret header has a variable of its own."""
    words = ["curl", "-sSiN"]
    if {"[", "{"} & set(request.url):
        words.append("--globoff")
    if "gzip" in request.headers.get("accept-encoding", ""):
        words.append("--compressed")
    if request.method != ("POST" if request.body else "GET"):
        words += ["-X", shlex.quote(one_line(request.method))]
    if not request.url.startswith(("http://", "https://")):
        # A recording may hold anything here, and curl would take it as an option or another protocol.
        words.append("--proto =http,https --url")
    words.append(_url(request, key_variable))
    command = " ".join([*words, *(f"-H {header}" for header in _headers(request, key_variable))])
    if not request.body:
        return command
    text = request.body.decode("utf-8", "surrogateescape")
    if one_line(text) == text and len(request.body) < _ARGUMENT_BYTES:
        return f"{command} --data-raw {shlex.quote(text)}"
    return f"printf -- {shlex.quote(''.join(map(_for_printf, text)))} | {command} --data-binary @-"


def _url(request: Request, key_variable: str) -> str:
    """Where a header carries the key, what is masked in the path or under an unknown name is something else."""
    in_a_header = any(MASK in value and is_secret_name(name) for name, value in request.headers.items())
    words = []
    for piece in re.split(f"(?<={MASK})", request.url):
        name = found[1] if (found := re.search(f"[?&#]([^?&#=]*)={MASK}$", piece)) else "path"
        is_key = not in_a_header or is_secret_name(name) or piece.endswith(f"//{MASK}")
        if piece:
            words.append(_with_secret(piece, key_variable if is_key else _variable(name, "URL")))
    return "".join(words) or "''"


def _headers(request: Request, key_variable: str) -> list[str]:
    sent = {name: value for name, value in request.headers.items() if name not in _SET_BY_CURL and name[:1].isalnum()}
    masked = [name for name, value in sent.items() if MASK in value and not value.startswith("Basic ")]
    carrier = min(masked, key=lambda name: (name not in _USUAL_KEY_HEADERS, not is_secret_name(name)), default=None)
    headers = [
        # To curl, "name:" takes a header away, and "name;" sends it empty.
        _with_secret(f"{name}: {value}" if value else f"{name};", key_variable if name == carrier else _variable(name))
        for name, value in sent.items()
    ]
    return [*headers, "content-type:"] if request.body and "content-type" not in sent else headers


def _variable(name: str, place: str = "HEADER") -> str:
    return f"WIRECHECK_{place}_" + re.sub("[^A-Z0-9]", "_", name.upper())


def _with_secret(text: str, variable: str) -> str:
    pieces = one_line(text).split(MASK)
    return f'"${variable}"'.join(shlex.quote(piece) if piece else "" for piece in pieces) or "''"


def _for_printf(character: str) -> str:
    if character in "%\\":
        return character * 2
    if character not in "\n\t" and inert(character) == character:
        return character
    return "".join(f"\\{byte:03o}" for byte in character.encode("utf-8", "surrogateescape"))
