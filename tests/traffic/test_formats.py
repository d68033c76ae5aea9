import base64
import gzip
import json
from dataclasses import replace

import brotli
import pytest

from tests.support.recorded import TRAFFIC, needs_recordings
from tests.support.replies import (
    ASK,
    ERROR,
    changed,
    chat,
    completion,
    embeddings,
    faults,
    findings,
    models,
    response,
    response_events,
    sse,
    text_chunks,
)
from wirecheck.traffic import Damage, read_traffic
from wirecheck.wire.exchange import Ending
from wirecheck.wire.limits import BODY_BYTES
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import Run
from wirecheck.wire.runfile import dump_run, exchange_to_json

URL, ASKED, ANSWER = "https://api.example.com/v1/chat/completions", json.dumps(ASK), json.dumps(completion("Grüße."))
PACKED = base64.b64encode(gzip.compress(ANSWER.encode())).decode()
RECORD = {
    "request": {"method": "POST", "url": URL, "headers": {}, "body": ASKED},
    "response": {"status": 200, "headers": {}, "body": ANSWER},
}
LINE = json.dumps(RECORD) + "\n"


def har(*contents, indent=2, headers=()):
    request = {"method": "POST", "url": URL, "headers": [], "postData": {"text": ASKED}}
    entries = [
        {"request": request, "response": {"status": 200, "headers": list(headers), "content": content}}
        for content in contents
    ]
    return json.dumps({"log": {"version": "1.2", "entries": entries}}, indent=indent)


def cassette(*responses, key="interactions"):
    request = f"- request:\n    method: post\n    uri: {URL}\n    body: '{ASKED}'\n  response:\n"
    return f"---\n{key}:\n" + "".join(request + "".join(f"    {line}\n" for line in lines) for lines in responses)


PLAIN = ["status: {code: 200, message: OK}", f"body: {{string: '{ANSWER}'}}"]
FORMATS = {
    "lines.jsonl": LINE,
    "objects.jsonl": json.dumps(changed(RECORD, "request.body", ASK, "response.body", json.loads(ANSWER))),
    "record.json": json.dumps(RECORD, indent=1),
    "array.json": f"[\n{LINE}]",
    "plain.har": har({"text": ANSWER}),
    "one-line.har": har({"text": ANSWER}, indent=None),
    "base64.har": har({"text": base64.b64encode(ANSWER.encode()).decode(), "encoding": "base64"}),
    "decoded.har": har({"text": ANSWER}, headers=[{"name": "Content-Encoding", "value": "br"}]),
    "polly.har": har({"text": json.dumps([PACKED[:8], PACKED[8:]]), "encoding": "base64"}),
    "vcrpy.yaml": cassette(PLAIN),
    "vcrpy.json": json.dumps({"version": 1, "interactions": [RECORD]}),
    "gzip.yaml": cassette(["status: {code: 200}", f"body: {{string: !!binary {PACKED}}}"]),
    "brotli.yaml": cassette(
        [
            "status: {code: 200}",
            "headers: {Content-Encoding: [br]}",
            f"body: {{string: !!binary {base64.b64encode(brotli.compress(ANSWER.encode())).decode()}}}",
        ]
    ),
    "httpx.yaml": cassette(["status_code: 200", f"content: '{ANSWER}'"]),
    "parsed.yaml": cassette(["status: {code: 200}", f"parsed_body: {ANSWER}"]),
    "ruby.yml": cassette(
        ["status: {code: 200}", f"body: {{encoding: ASCII-8BIT, string: !binary {PACKED}}}"], key="http_interactions"
    ),
    "ruby-exact.yml": cassette(
        ["status: {code: 200}", f"body: {{encoding: UTF-8, base64_string: {PACKED}}}"], key="http_interactions"
    ),
    "go.yaml": cassette(["status: 200 OK", "code: 200", f"body: '{ANSWER}'"]),
    "run.json": dump_run(Run(exchanges=(chat(json.loads(ANSWER)),))),
    "reply.json": ANSWER,
    "reply.sse": sse(text_chunks(["Grü", "ße."])).decode(),
    "curl.txt": f"HTTP/1.1 100 Continue\n\nHTTP/2 200\ncontent-type: application/json\n\n{ANSWER}",
}
SAVED = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: f"\n\n{text}\n\n",
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no last newline": str.rstrip,
}


@pytest.fixture
def read(tmp_path):
    def reader(content, name="traffic", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_traffic([tmp_path / name], **options))

    return reader


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FORMATS)
def test_each_format_however_it_is_saved(read, name, saved):
    (only,) = read(SAVED[saved](FORMATS[name]), name.upper())
    assert Reading(only).chat.text == "Grüße."
    assert Reading(only).request == ({} if name.startswith(("reply", "curl")) else ASK)
    assert findings(only) == {}


def test_a_saved_stream_whose_lines_end_in_cr_is_not_held_against_the_server(read):
    (only,) = read(FORMATS["reply.sse"].replace("\n", "\r"))
    assert Reading(only).chat.text == "Grüße."
    assert findings(only) == {}


@needs_recordings
def test_a_real_sample_of_each_layout():
    exchanges = list(read_traffic([TRAFFIC / "formats"]))
    assert len(exchanges) == 8
    assert all(Reading(each).chat.text and Reading(each).request["messages"] for each in exchanges)
    assert set().union(*map(faults, exchanges)) == {"endpoint.finish_reason_unknown"}


@pytest.mark.parametrize(
    ("content", "api"),
    [
        (sse(response_events()), "responses"),
        (json.dumps(response()), "responses"),
        (json.dumps(embeddings()), "embeddings"),
        (json.dumps(models()), "models"),
        (json.dumps(ERROR), "chat"),
        ('data: {"candidates":[]}\n\n', None),
    ],
)
def test_a_bare_reply_is_known_by_its_content(read, content, api):
    (only,) = read(content)
    assert (Reading(only).api, findings(only)) == (api, {})


def test_a_proxys_recording_has_two_sides(read):
    seen, first, second = (chat(completion(text)) for text in ("Seen.", "First.", "Second."))
    line = json.dumps(
        {"format": 1} | exchange_to_json(seen) | {"upstream": [exchange_to_json(first), exchange_to_json(second)]}
    )
    assert [replace(each, source="") for each in read(line)] == [seen]
    assert [replace(each, source="") for each in read(line, upstream=True)] == [first, second]


@pytest.mark.parametrize(
    ("content", "order", "named"),
    [
        (LINE + LINE[:50] + "\n" + LINE, "EDE", "traffic:2: it is not valid JSON"),
        ("garbage\n" + LINE, "DE", "traffic:1: it is not valid JSON"),
        ("{\n" + LINE * 2, "DEE", "traffic:1: it is not valid JSON"),
        (LINE.encode() + b'{"a": "\xff"}\n', "ED", "traffic:2: byte 7 is not UTF-8"),
        (LINE + "\n[1]\n", "ED", "traffic:3: it has no `request` object"),
        (LINE + "[" * 200_000 + "\n" + LINE, "EDE", "traffic:2: JSON is nested more than 200"),
        (json.dumps(changed(RECORD, "response.status", "fine")) + "\n" + LINE, "DE", "no HTTP status"),
        (json.dumps(exchange_to_json(chat()) | {"format": 2}), "D", "upgrade wirecheck"),
        (har({"text": "%%", "encoding": "base64"}, {"text": ANSWER}), "DE", "entry 1: a body is marked as base64"),
        (har({"text": ANSWER}, {"text": ANSWER})[:-100], "ED", "traffic: it is not valid JSON"),
        (har({"text": PACKED[:40], "encoding": "base64"}), "D", "stops short"),
        (cassette(["body: x"], PLAIN), "DE", "traffic:3, interaction 1: its response has no HTTP status"),
        (
            cassette(PLAIN, ["body: 'x"], PLAIN),
            "D",
            "traffic: it is not valid YAML: did not find expected key in line 19",
        ),
        (cassette(PLAIN, PLAIN, PLAIN)[:-30], "EED", "not valid YAML: found unexpected end of stream in line 23"),
        (cassette(PLAIN)[:-30], "D", "not valid YAML: found unexpected end of stream in line 9"),
        (cassette(PLAIN) + "extra: " + "[" * 200_000, "D", "200 levels"),
        (cassette(["body: &a [*a]"]), "D", "contains itself"),
        ("", "D", "it is empty. The formats are HAR"),
        ("a,b\n1,2\n", "D", "no known format. The formats are HAR; vcrpy, Ruby VCR and go-vcr"),
        ('{"name": "package"}', "D", "no known format"),
        (LINE.encode("utf-16"), "D", "save it as UTF-8"),
        (gzip.compress(LINE.encode())[:-8], "ED", "compressed data ends too early"),
        (b"\xff\xfe\x01" * 500_000 + b"\n" + LINE.encode(), "DE", "traffic:1: byte 0 is not UTF-8"),
        ("noise\n" * 30 + LINE, "D" * 30 + "E", "traffic:1: it is not valid JSON"),
        (LINE[:90] + LINE + "\0" * 99 + LINE + LINE[:90], "DEED", "traffic:1: it is not valid JSON"),
        (LINE[:90], "D", "traffic:1: it is not valid JSON"),
        (har({"text": "?"}, {"text": ANSWER}).encode().replace(b"?", b"\xe9"), "DE", "entry 1: it holds bytes"),
        ('{"messages": []}\n' * 3, "D", "no known format"),
        ('{"level": "error", "error": "Disk full."}\n' * 3, "D", "no known format"),
        ('Send this:\n{"model": ...}\n', "D", "no known format"),
        (cassette(PLAIN).replace("\n", "\r"), "D", "save it with LF or CRLF"),
        (LINE.replace("POST", "POST.") + LINE, "DE", "is not an HTTP method"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 70 else "file",
)
def test_damage_is_named_and_the_rest_is_read(read, content, order, named):
    items = read(content)
    assert "".join(type(item).__name__[0] for item in items) == order
    assert named in str(next(item for item in items if isinstance(item, Damage)))


def test_a_yaml_tag_runs_no_code(read, tmp_path):
    made = tmp_path / "made"
    damage, _ = read(cassette([f"body: !!python/object/apply:os.mkdir ['{made}']"], PLAIN))
    assert "python/object/apply" in damage.problem
    assert not made.exists()


def test_an_alias_bomb_meets_the_limit(read):
    levels = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))
    (damage,) = read(f"a0: &a0 x\n{levels}interactions: [*a30]\n")
    assert "past the limit" in damage.problem


def test_a_gzip_bomb_ends_in_a_finding(read):
    bomb = base64.b64encode(gzip.compress(bytes(BODY_BYTES + 1))).decode()
    first, second = read(har({"text": bomb, "encoding": "base64"}, {"text": ANSWER}))
    assert (first.ending, faults(first), faults(second)) == (Ending.OVER_LIMIT, {"endpoint.over_limit"}, set())


def test_a_folder_is_walked_in_order_and_other_files_are_passed_over(tmp_path):
    (tmp_path / "sub").mkdir()
    files = {
        "b.HAR": FORMATS["plain.har"],
        "a.log": LINE,
        "sub/c.yml": FORMATS["ruby.yml"],
        "README.md": "# Hi",
        "bad.har": "?",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    others = []
    items = list(read_traffic([tmp_path], on_other_file=others.append))
    assert [item.source.removeprefix(f"{tmp_path}/") for item in items] == [
        "a.log:1",
        "b.HAR, entry 1",
        "bad.har",
        "sub/c.yml:3, interaction 1",
    ]
    assert others == [tmp_path / "README.md"]


def test_a_linked_folder_is_read_once(tmp_path):
    for name in ("given", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere/a.log").write_text(LINE)
    (tmp_path / "given/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/loop").symlink_to(tmp_path / "given")
    assert [item.source for item in read_traffic([tmp_path / "given"])] == [f"{tmp_path}/given/link/a.log:1"]


@pytest.mark.parametrize(
    ("content", "said"),
    [(FORMATS["ruby.yml"].encode("utf-16"), "UTF-16"), (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS")],
    ids=["utf-16", "lfs"],
)
def test_a_cassette_that_cannot_be_read_is_not_passed_over_in_a_folder(tmp_path, content, said):
    (tmp_path / "a.log").write_text(LINE)
    for name in ("b.yaml", "notes.txt"):
        (tmp_path / name).write_bytes(content)
    _, damage = read_traffic([tmp_path])
    assert damage.source.endswith("b.yaml") and said in damage.problem


def test_an_absent_file_and_an_empty_folder_are_named(tmp_path):
    absent, empty = read_traffic([tmp_path / "absent.har", tmp_path])
    assert "No such file" in absent.problem
    assert "no file in this folder" in empty.problem
