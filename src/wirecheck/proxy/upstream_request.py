"""One request to the upstream. Whatever goes wrong with it is raised as a `Failure` for the client."""

import httpx2

from wirecheck.engine.transfer import Transfer
from wirecheck.proxy.failure import Failure, own_failure
from wirecheck.proxy.route import end_to_end
from wirecheck.wire.exchange import Ending, Request


class UpstreamRequest(Transfer):
    """Headers pass as Latin-1 in both directions, which keeps their bytes."""

    headers: list[tuple[str, str]]
    """Those of the reply that go on to the client."""

    @property
    def plain_headers(self) -> list[tuple[str, str]]:
        """For a reply whose body the proxy writes itself."""
        return [pair for pair in self.headers if pair[0] not in ("content-length", "content-encoding")]

    def over_limit(self, limit: str) -> Failure:
        self.recorder.end(Ending.OVER_LIMIT, limit)
        return own_failure(502, "upstream_over_limit", limit, cut=True)

    def _outgoing(self, request: Request) -> httpx2.Request:
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in request.headers.items()]
        return httpx2.Request(request.method, request.url, headers=headers, content=request.body)

    def _accept(self, response: httpx2.Response) -> None:
        if not 200 <= response.status_code < 600:
            raise ValueError(f"{response.status_code} is not the status of a reply")
        pairs = [(name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in response.headers.raw]
        chunked = "transfer-encoding" in response.headers
        self.headers = [pair for pair in end_to_end(pairs) if not (chunked and pair[0] == "content-length")]

    def _error(self) -> Failure:
        recorder = self.recorder
        if recorder.ending is Ending.OVER_LIMIT:
            return self.over_limit(recorder.failure)
        code = "upstream_cut" if recorder.status else "upstream_unreachable"
        return own_failure(502, code, f"the upstream failed: {recorder.failure}", cut=True)
