import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import aclosing, contextmanager, suppress

import anyio
import httpx
import pytest

from afterplay.adapters.models.connections import Connections

pytestmark = pytest.mark.anyio

OK = b"HTTP/1.1 200 OK\r\n"
PLAIN = OK + b"Content-Length: 5\r\n\r\nhello"


@contextmanager
def scripted(*connections, tls=None):
    """Accepts one connection for each list of responses, sends them a few bytes at a time, and hangs up."""
    hung_up = threading.Semaphore(0)

    def serve():
        for responses in connections:
            with suppress(OSError):
                peer = listener.accept()[0]
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with tls.wrap_socket(peer, server_side=True) if tls else peer as peer:
                    for response in responses:
                        peer.recv(65536)
                        for start in range(0, len(response), 3):
                            peer.sendall(response[start : start + 3])
            hung_up.release()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}", hung_up
        thread.join()


async def post(connections):
    return (await connections.post(connections.url("/"), b"{}", "0", 30)).content


@pytest.mark.parametrize(
    "response",
    [
        PLAIN,
        b"HTTP/1.1 103 Early Hints\r\n\r\n" + PLAIN,
        OK + b"Transfer-Encoding: chunked\r\n\r\n2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\nTrailer: 1\r\n\r\n",
    ],
)
async def test_one_connection_serves_call_after_call(response):
    with scripted([response, response]) as (url, _):
        async with aclosing(Connections(url, None)) as connections:
            assert [await post(connections), await post(connections)] == [b"hello", b"hello"]


@pytest.mark.parametrize("response", [PLAIN, b"HTTP/1.0 200 OK\r\n\r\nhello"])
async def test_a_connection_that_the_server_closed_is_replaced(response):
    with scripted([response], [response]) as (url, hung_up):
        async with aclosing(Connections(url, None)) as connections:
            for _ in range(2):
                assert await post(connections) == b"hello"
                await anyio.to_thread.run_sync(hung_up.acquire)


@pytest.mark.parametrize(
    "response",
    [
        PLAIN[:-1],
        OK,
        b"SSH-2.0\r\n\r\n",
        OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n",
        OK + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n",
    ],
)
async def test_a_broken_response_is_never_taken_for_a_whole_one(response):
    with scripted([response]) as (url, _), pytest.raises(httpx.TransportError):
        async with aclosing(Connections(url, None)) as connections:
            await post(connections)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
@pytest.mark.parametrize(
    ("address", "trusted"), [("127.0.0.1", True), ("127.0.0.1", False), ("127.0.0.2", True)]
)
async def test_https_needs_a_trusted_certificate_for_that_host(tmp_path, monkeypatch, address, trusted):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    command += f" -addext subjectAltName=IP:{address} -keyout key -out certificate"
    await anyio.run_process(command.split(), cwd=tmp_path, stdin=subprocess.DEVNULL)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate"))
    with scripted([PLAIN, PLAIN], tls=tls) as (url, _):
        async with aclosing(Connections(url, None)) as connections:
            if trusted and address == "127.0.0.1":
                assert [await post(connections), await post(connections)] == [b"hello", b"hello"]
            else:
                with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
                    await post(connections)
