"""Each reason that an outcome is given has words, and those use only the facts that it is given with."""

import ast
import tomllib
from pathlib import Path
from string import Formatter

import wirecheck
from wirecheck.engine.reasons import TEMPLATES, in_words
from wirecheck.wire.vocabulary import Verdict

TREES = [ast.parse(path.read_text("utf-8")) for path in Path(wirecheck.__file__).parent.rglob("*.py")]


def outcomes():
    for call in (node for tree in TREES for node in ast.walk(tree) if isinstance(node, ast.Call)):
        makers = {node.id for node in ast.walk(call.func) if isinstance(node, ast.Name)} & {*Verdict, "judge"}
        if makers and not isinstance(call.func, ast.Attribute) and call.args and isinstance(call.args[0], ast.Constant):
            yield call.args[0].value, {keyword.arg for keyword in call.keywords}


def test_each_reason_has_words_for_the_facts_that_it_comes_with():
    found = list(outcomes())
    assert len(found) > 200
    for reason, facts in found:
        variables = {name for _, name, _, _ in Formatter().parse(TEMPLATES[reason]) if name}
        assert variables <= facts or None in facts, reason


def test_no_words_are_left_without_a_reason():
    named = {node.value for tree in TREES for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    assert set(TEMPLATES) - named == set()


def test_no_reason_has_words_in_two_places():
    """Which of the two is used would depend on the order in which the system lists the files."""
    files = (Path(wirecheck.__file__).parent / "engine" / "words").iterdir()
    topics = [topic for file in files for topic in tomllib.loads(file.read_text("utf-8")).values()]
    assert sorted(reason for topic in topics for reason in topic) == sorted(TEMPLATES)


def test_a_servers_text_stays_text():
    assert in_words("no_call_forced", {"text": "{x}\x1b[2J\n"}) == r'no tool was called. The reply is "{x}\x1b[2J\n"'
