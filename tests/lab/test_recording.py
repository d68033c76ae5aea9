"""The command that records the lab, with the mock in the place of a real server."""

import lzma
from functools import partial

import pytest

from benchmarks import lab
from tests.support.endpoints import KEY, endpoint
from wirecheck.engine.check import run_check
from wirecheck.engine.journal import Journal
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target


def narrow_run(budget, url, journal, on_progress=None):
    options = Options(only=("params.top_p@chat",), budget=budget)
    return run_check(Target(url, "mock-1", KEY), options, journal=journal, on_progress=on_progress)


@pytest.mark.slow
def test_a_recording_that_is_stopped_is_kept_and_replaces_no_whole_one(tmp_path, monkeypatch, capsys):
    kept = tmp_path / "llama.jsonl.xz"
    with endpoint() as served:
        monkeypatch.setattr(lab.Lab, "home", tmp_path)
        monkeypatch.setattr(lab.Lab, "url", lambda *_: served.url)
        monkeypatch.setattr(lab, "journal_of", lambda _: kept)
        monkeypatch.setattr(lab, "truth", lambda _: {"params.top_p@chat": "honoured"})
        monkeypatch.setattr(lab, "processor_seconds", lambda _: len(served.seen))
        monkeypatch.setattr(lab, "whole_run", partial(narrow_run, 200))
        with pytest.raises(SystemExit, match="--resume"):
            lab.main(["llama"])
        assert not kept.exists()
        monkeypatch.setattr(lab, "whole_run", partial(narrow_run, None))
        lab.main(["llama", "--resume"])
    assert f"the server's processor: {len(served.seen)} s" in capsys.readouterr().out
    assert [*tmp_path.iterdir()] == [kept]
    replayed = narrow_run(None, served.url, Journal.read(lzma.decompress(kept.read_bytes()).splitlines()))
    assert (replayed.stopped, len(replayed.resumed)) == (None, 1)
