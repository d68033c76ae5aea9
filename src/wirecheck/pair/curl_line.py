"""The URL and the body in a curl command, as documentation, browsers and wirecheck's own reports write it.

Nothing is run. Headers are not read, so a key in the line goes nowhere.
"""

import re
import shlex
from pathlib import Path

from wirecheck.wire.limits import BODY_BYTES

_START = re.compile(r"(?:\s*#.*\n)*\s*(?:\$ )?(?:curl(?:\.exe)?|printf)\s")
_DATA = re.compile(r"(--data(?:-raw|-binary|-ascii)?|--json)(?:=(.*))?|(-[sSiNLkvf]*d)(.+)?", re.DOTALL)
_HERE_DOCUMENT = re.compile(r"""<<-?\s*(['"]?)(\w+)\1([^\n]*)\n(.*?)\n\s*\2\s*$""", re.DOTALL)
# Quoted strings are matched only to be passed over.
_PIECES = re.compile(r"""\$'((?:[^'\\]|\\.)*)'|'[^']*'|"(?:[^"\\]|\\.)*"|\\.|(?<!\S)#[^\n]*""", re.DOTALL)
_ESCAPE = re.compile(rb"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}|.)", re.DOTALL)
_LETTERS = {b"n": b"\n", b"t": b"\t", b"r": b"\r", b"\\": b"\\", b"'": b"'", b'"': b'"'}


def is_curl(text: str) -> bool:
    return _START.match(text) is not None


def read_curl(text: str) -> tuple[list[str], bytes]:
    """The words that may be its URL, and its body. Raises ValueError, whose message never quotes the line."""
    text, piped = text.replace("\r\n", "\n"), None
    if here := _HERE_DOCUMENT.search(text):
        text, piped = text[: here.start()] + here[3], _bytes(here[4])
    if re.search(r"\^|`\n", _PIECES.sub("", text)):
        raise ValueError("this curl command is for a Windows shell. Copy it for bash instead")
    try:
        words = shlex.split(_PIECES.sub(_plain, text))
    except ValueError:
        raise ValueError("the curl command has a quote that is never closed") from None
    if words[0] == "printf" and "|" in words:
        piped = _unescaped(words[words.index("|") - 1].replace("%%", "%"))
    bodies, others, rest = [], [], iter(words)
    for word in rest:
        if not (flag := _DATA.fullmatch(word)):
            others.append(word)
        elif (value := flag[2] or flag[4] or next(rest, "")).startswith("@") and flag[1] != "--data-raw":
            bodies.append(_from_file(value[1:], piped))
        else:
            bodies.append(_bytes(value))
    if len(bodies) != 1:
        raise ValueError(f"the curl command must have one body, after -d or --json, and has {len(bodies)}")
    return others, bodies[0]


def _plain(piece: re.Match[str]) -> str:
    """What `shlex` does not know: `$'...'`, comments, a line that goes on, and `\\$` within double quotes."""
    text = piece[0]
    if piece[1] is not None:
        return shlex.quote(_unescaped(piece[1]).decode("utf-8", "surrogateescape"))
    if text.startswith('"'):
        return re.sub(r"\\(.)", lambda e: {"\n": "", "$": "$", "`": "`"}.get(e[1], e[0]), text, flags=re.DOTALL)
    return "" if text == "\\\n" or text.startswith("#") else text


def _unescaped(text: str) -> bytes:
    def meant(escape: re.Match[bytes]) -> bytes:
        code = escape[1]
        if code[:1] in b"01234567":
            return bytes([int(code, 8) % 256])
        if len(code) == 1:
            return _LETTERS.get(code, escape[0])
        number = int(code[1:], 16)
        return bytes([number]) if code[:1] == b"x" else chr(number).encode("utf-8", "surrogatepass")

    return _ESCAPE.sub(meant, _bytes(text))


def _from_file(name: str, piped: bytes | None) -> bytes:
    if name == "-" and piped is not None:
        return piped
    if name == "-" or not Path(name).is_file():
        raise ValueError(
            f"the curl command takes its body from {'a pipe' if name == '-' else name}, which wirecheck does not read"
        )
    with Path(name).open("rb") as file:
        return file.read(BODY_BYTES + 1)


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
