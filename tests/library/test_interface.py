import re
import subprocess
import sys
from pathlib import Path

import pytest

import wirecheck
from wirecheck import library
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app

MANUAL = Path(__file__).parents[2] / "docs/reference/library.md"


def test_every_public_name_exists_and_is_documented():
    assert set(library.__all__) < set(wirecheck.__all__)
    for name in set(wirecheck.__all__) - set(library.__all__):
        assert getattr(wirecheck, name).__name__ == name
        assert name in MANUAL.with_name("python.md").read_text()
    for name in library.__all__:
        assert getattr(wirecheck, name) is getattr(library, name)
        assert f"`{name}" in MANUAL.read_text()
    with pytest.raises(AttributeError):
        _ = wirecheck.Reading


def test_importing_the_package_loads_nothing_else():
    code = "import sys, wirecheck; print([name for name in sys.modules if name.startswith(('wirecheck.', 'pydantic'))])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_manuals_examples_run_against_the_mock(monkeypatch):
    examples = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    assert len(examples) >= 5
    with running(create_app(seed=1)) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        names = {}
        for example in examples:
            exec(example, names)
