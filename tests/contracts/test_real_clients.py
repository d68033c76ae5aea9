"""The contract of a client must not hold where that client itself breaks."""

import pytest

from tests.support.clients import CLIENTS
from tests.support.contracts import check, mock
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import load_contract
from wirecheck.engine.diagnosis import CannotCheck
from wirecheck.mock.faults import FAULTS

CONTRACTS = {name: load_contract(name) for name in CLIENTS}
# A client would read these until its memory or our patience ran out.
NEVER_ENDING = ("endless-stream", "endless-line", "gzip-bomb", "keepalive-drip")
# No verdict on the server, a wrong URL, and streams in which no feature can be judged: each gives exit status 3.
CANNOT_TELL = ("stall", "served-without-v1", "stream-loses-last-token")
# It strikes only unstreamed calls, of which a check makes too few. `soak --mode chat` finds it.
ONLY_IN_A_SOAK = ("tool-call-left-in-reasoning",)
# One reply in eleven is so near the 5% that is allowed that a run now and then cannot tell.
NEAR_THE_LIMIT = ("flaky-empty", "answer-stuck-in-reasoning")
# These cost a client time and nothing else. Personalities are left out too: they differ in the model.
ONLY_SLOW = ("flaky-429-bare", "flaky-503", "flaky-reset", "flaky-stall", "retry-after-unreadable", "stream-stays-open")
ON_CHAT = [
    name
    for name, fault in FAULTS.items()
    if fault.kind != "personality"
    and fault.layer not in ("responses", "embeddings")
    and name not in (*ONLY_SLOW, *ONLY_IN_A_SOAK)
]


def breaks(client, url):
    try:
        CLIENTS[client](url)
    except Exception as error:
        return repr(error)
    return None


def status_of(client, url, **options):
    try:
        return judge(check(url, CONTRACTS[client], **options), CONTRACTS[client]).exit_status
    except CannotCheck:
        return 3


@pytest.mark.parametrize("client", CLIENTS)
def test_both_work_on_the_clean_mock(client):
    with mock() as url:
        assert (breaks(client, url), status_of(client, url)) == (None, 0)


@pytest.mark.parametrize(("client", "fault"), [("openai-python", "role-repeated"), ("langchain", "tool-index-missing")])
def test_the_programs_notice_damage(client, fault):
    with mock(fault) as url:
        assert breaks(client, url)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("fault", ON_CHAT)
def test_the_contract_fails_when_the_client_breaks(fault):
    with mock(fault) as url:
        for client in CLIENTS:
            if broke := fault in NEVER_ENDING or breaks(client, url):
                wanted = (1, 3) if fault in (*CANNOT_TELL, *NEVER_ENDING, *NEAR_THE_LIMIT) else (1,)
                timeout = 0.5 if fault in ("stall", *NEVER_ENDING) else 30
                assert status_of(client, url, timeout=timeout, concurrency=8) in wanted, f"{client}: {broke}"
