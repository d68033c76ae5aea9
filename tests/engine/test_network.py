"""TLS, private certificate authorities and proxies, all on loopback."""

import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest
import trustme

from tests.support.endpoints import KEY, endpoint, verdicts
from wirecheck.engine.check import run_check
from wirecheck.engine.diagnosis import CannotCheck
from wirecheck.engine.selection import Options
from wirecheck.engine.target import BadTarget, Target


@contextmanager
def relay(port, greet):
    """Passes each connection on to `port`, after `greet` has had it."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), greet(self.request) as near, socket.create_connection(("127.0.0.1", port)) as far:
                while ready := select.select([near, far], [], [], 5)[0]:
                    if not (data := ready[0].recv(65536)):
                        return
                    (far if ready[0] is near else near).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.fixture
def tls_port(tmp_path, monkeypatch):
    for name in ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with (
        endpoint() as served,
        relay(urlsplit(served.url).port, lambda plain: context.wrap_socket(plain, server_side=True)) as port,
    ):
        yield port


def chat_verdict(url):
    return verdicts(run_check(Target(url, "mock-1", KEY), Options(only=("endpoint.chat",))))["endpoint.chat"]


def test_an_unknown_authority_is_refused_with_the_way_to_trust_it(tls_port):
    with pytest.raises(CannotCheck, match=r"/v1/chat/completions: TLS failed.*SSL_CERT_FILE"):
        chat_verdict(f"https://127.0.0.1:{tls_port}/v1")


def test_a_private_authority_is_trusted_by_variable(tls_port, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert chat_verdict(f"https://127.0.0.1:{tls_port}/v1") == "honoured"


def test_a_missing_certificate_file_is_named_as_the_cause(tls_port, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    with pytest.raises(BadTarget, match="SSL_CERT_FILE"):
        chat_verdict(f"https://127.0.0.1:{tls_port}/v1")


def test_the_wrong_scheme_is_diagnosed_both_ways(tls_port):
    with pytest.raises(CannotCheck, match="use https://"):
        chat_verdict(f"http://127.0.0.1:{tls_port}/v1")
    with endpoint() as served, pytest.raises(CannotCheck, match=r"TLS failed.*use http://"):
        chat_verdict(served.url.replace("http:", "https:"))


@pytest.mark.parametrize(("no_proxy", "tunnels"), [("", 1), ("127.0.0.1", 0)])
def test_https_proxy_and_no_proxy(tls_port, tmp_path, monkeypatch, no_proxy, tunnels):
    greetings = []

    def tunnel(connection):
        greetings.append(connection.recv(4096))
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        return connection

    with relay(tls_port, tunnel) as proxy_port:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy_port}")
        monkeypatch.setenv("NO_PROXY", no_proxy)
        assert chat_verdict(f"https://127.0.0.1:{tls_port}/v1") == "honoured"
    assert len(greetings) == tunnels
    assert all(greeting.startswith(b"CONNECT") and KEY.encode() not in greeting for greeting in greetings)


def socks5(connection):
    connection.recv(257)
    connection.sendall(b"\x05\x00")
    connection.recv(262)
    connection.sendall(b"\x05\x00\x00\x01\x7f\x00\x00\x01\x00\x00")
    return connection


def test_a_socks_proxy_is_used(tls_port, tmp_path, monkeypatch):
    with relay(tls_port, socks5) as proxy_port:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy_port}")
        # Only the proxy knows the way from this port to the server.
        assert chat_verdict("https://127.0.0.1:1/v1") == "honoured"


@pytest.mark.parametrize("scheme", ["socks5", "socks4", "socks"])
@pytest.mark.parametrize("no_proxy", ["127.0.0.1", "example.org, 127.0.0.1", "*"])
def test_a_proxy_for_other_hosts_does_no_harm(tls_port, tmp_path, monkeypatch, scheme, no_proxy):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert chat_verdict(f"https://127.0.0.1:{tls_port}/v1") == "honoured"


@pytest.mark.parametrize(
    ("scheme", "answer"),
    [
        ("socks5", b"HTTP/1.1 400 Bad Request\r\n\r\n"),
        ("socks5", b"\x05\xff"),
        ("socks5", b""),
        ("socks4", b""),
        ("http", b"HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n"),
        ("http", b"\x05\x00"),
    ],
)
def test_a_proxy_that_fails_is_named_without_its_password(tls_port, monkeypatch, scheme, answer):
    def fails(connection):
        connection.recv(4096)
        connection.sendall(answer)
        raise OSError

    with relay(tls_port, fails) as proxy_port:
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://me:hunter2hunter2@127.0.0.1:{proxy_port}")
        with pytest.raises(CannotCheck, match=f"through the proxy {scheme}://127.0.0.1:.*HTTPS_PROXY") as raised:
            chat_verdict(f"https://127.0.0.1:{tls_port}/v1")
    assert "hunter2" not in str(raised.value)
