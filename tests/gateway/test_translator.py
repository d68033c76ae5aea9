"""A correct translation is no fault, whatever the two APIs."""

import pytest

from tests.gateway.translator import translator
from wirecheck.wire.modes import DIALECTS, MODES


@pytest.mark.slow
@pytest.mark.parametrize("upstream", DIALECTS)
def test_a_correct_translator_gets_no_finding_from_any_api(examine, upstream):
    # It reads each reply whole before it translates, so it does hold streams back.
    done = examine(lambda proxy: translator(proxy, upstream), failures=True, options=("--skip=reply.paced",))
    assert (done.exit_code, done.faults) == (0, {}), done.output
    assert done.found["routes"] == dict.fromkeys(MODES, upstream)
    assert set(done.troubles.values()) == {"passed on"}
    # It refuses only what the upstream cannot express, which is little.
    assert sum(bool(each["arrived"]) for each in done.found["requests"]) > 0.85 * len(done.found["requests"]) > 500
    assert done.words.count("The other API has no place for") == 1
