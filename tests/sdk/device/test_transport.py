"""Proxies, certificates and slow answers. Every server and proxy here is a mock on loopback."""

import os
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import suppress

import httpx
import pytest

from privsdk._device.upload import Unavailable, upload

ANSWER = b'HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{"stored": 0, "duplicates": 0}'


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith("SSL_CERT"):
            monkeypatch.delenv(name)


@pytest.fixture
def remote(monkeypatch):
    """Treat the mocks as if they were on another machine."""
    monkeypatch.setattr("privsdk._device.transport.is_loopback", lambda host: False)


@pytest.fixture
def serve():
    """Hand one connection to a function, and return the address."""
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def start(talk):
            def accept():
                with suppress(OSError), listener, listener.accept()[0] as connection:
                    # So that the request for the description, which follows an upload, fails at once.
                    listener.close()
                    talk(connection)

            threading.Thread(target=accept, daemon=True).start()
            return f"127.0.0.1:{listener.getsockname()[1]}"

        yield start


def answer(connection):
    request = b""
    while not request.endswith(b"]}") and (part := connection.recv(9999)):
        request += part
    connection.sendall(ANSWER)


def openssl(*arguments):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    subprocess.run(["openssl", *arguments], check=True, capture_output=True)


def certificate(path, *options):
    pem, key = path.with_suffix(".pem"), path.with_suffix(".key")
    common = f"req -x509 -newkey ed25519 -nodes -subj /CN={path.name} -addext subjectAltName=IP:127.0.0.1"
    openssl(*common.split(), *options, "-out", pem, "-keyout", key)
    return pem, key


@pytest.fixture
def secure(tmp_path, serve):
    """The address of an HTTPS server, and the certificate of its home-made authority, with no key usage."""
    (tmp_path / "trusted").mkdir()
    authority, signer = certificate(tmp_path / "trusted" / "authority")
    pem, key = certificate(tmp_path / "server", "-CA", authority, "-CAkey", signer)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem, key)

    def talk(connection):
        with context.wrap_socket(connection, server_side=True) as wrapped:
            answer(wrapped)

    return f"https://{serve(talk)}", authority


@pytest.mark.parametrize(
    ("name", "value"),
    [("ALL_PROXY", "socks4://127.0.0.1"), ("NO_PROXY", "[::1]"), ("SSL_CERT_FILE", "gone.pem")],
)
def test_settings_that_do_not_apply_stop_nothing(privsdk, enrolled, server, monkeypatch, name, value):
    enrolled(server=server.url)
    monkeypatch.setenv(name, value)
    assert privsdk("upload").status == 0


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ALL_PROXY", "socks4://me:secret@127.0.0.1"),
        ("HTTPS_PROXY", "http://me:secret@127.0.0.1:99999"),
        ("HTTPS_PROXY", "http://["),
        ("SSL_CERT_FILE", "gone.pem"),
        ("SSL_CERT_FILE", __file__),
    ],
    ids=range(5),
)
def test_a_bad_setting_is_named_and_a_withdrawal_still_stops_recording(
    privsdk, enrolled, server, remote, monkeypatch, name, value
):
    device = enrolled(server=server.url.replace("http", "https"))
    monkeypatch.setenv(name, value)
    result = privsdk("upload")
    assert result.refused(name) and "secret" not in result.err
    assert privsdk("study", "withdraw", "--yes").refused(name, "recording has stopped")
    assert device.is_withdrawing


def test_an_unknown_authority_is_named_at_once(privsdk, enrolled, secure):
    enrolled(server=secure[0])
    result = privsdk("upload")
    assert result.refused("certificate is not trusted", "SSL_CERT_FILE") and "later" not in result.err


def test_a_network_may_have_its_own_authority_and_bypass_its_proxy(enrolled, secure, remote, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(secure[1]))
    monkeypatch.setenv("ALL_PROXY", "socks4://127.0.0.1")
    monkeypatch.setenv("NO_PROXY", "[::1], ::1,127.0.0.1")
    device = enrolled(server=secure[0])
    upload(device, attempts=1)
    assert device.last_contact


def test_a_folder_of_authorities_counts_beside_a_file(enrolled, secure, tmp_path, monkeypatch):
    openssl("rehash", secure[1].parent)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate(tmp_path / "another")[0]))
    monkeypatch.setenv("SSL_CERT_DIR", str(secure[1].parent))
    device = enrolled(server=secure[0])
    upload(device, attempts=1)
    assert device.last_contact


def test_a_malformed_authority_is_not_blamed_on_the_settings(privsdk, enrolled, secure, monkeypatch):
    # As Python does by itself from 3.13 on.
    strict = ssl.create_default_context(cafile=secure[1])
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    monkeypatch.setattr(httpx, "create_ssl_context", lambda: strict)
    monkeypatch.setenv("SSL_CERT_FILE", str(secure[1]))
    enrolled(server=secure[0])
    result = privsdk("upload")
    assert result.refused("key usage", "malformed") and "SSL_CERT_FILE" not in result.err


def test_a_socks_proxy_is_used(enrolled, server, serve, remote, monkeypatch):
    def proxy(connection):
        for reply in (b"\5\0", b"\5\0\0\1\0\0\0\0\0\0"):
            connection.recv(999)
            connection.sendall(reply)
        answer(connection)

    monkeypatch.setenv("ALL_PROXY", f"socks5://{serve(proxy)}")
    device = enrolled(server=server.url)
    upload(device, attempts=1)
    assert device.last_contact and not server.requests


def test_a_proxy_that_speaks_no_socks_is_named(enrolled, server, serve, remote, monkeypatch):
    address = serve(lambda connection: connection.recv(99) and connection.sendall(ANSWER))
    monkeypatch.setenv("ALL_PROXY", f"socks5://{address}")
    with pytest.raises(Unavailable, match="through the proxy"):
        upload(enrolled(server=server.url), attempts=1)


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nSlow: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_an_answer_that_drips_is_given_up(enrolled, serve, monkeypatch, start):
    def drip(connection):
        connection.sendall(start)
        while True:
            connection.sendall(b"x")
            time.sleep(0.02)

    monkeypatch.setattr("privsdk._device.transport._DEADLINE_SECONDS", 0.3)
    with pytest.raises(Unavailable, match="not finished"):
        upload(enrolled(server=f"http://{serve(drip)}"), attempts=1)
