"""HTTPS, directly and through a proxy. Certificates are read at start-up, so each case runs the command."""

import asyncio
import ssl
from contextlib import suppress

import pytest
import trustme

from tests.support.cli import depute
from tests.support.servers import KEY, ModelServer

pytestmark = pytest.mark.usefixtures("project")

AUTHORITY = trustme.CA()


def server_certified_for(name):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    AUTHORITY.issue_cert(name).configure_cert(context)
    return ModelServer(["Done."], tls=context)


@pytest.fixture
def trusting(tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "authority.pem")
    return {"SSL_CERT_FILE": str(tmp_path / "authority.pem")}


def test_an_authority_that_the_user_adds_is_trusted(trusting):
    with server_certified_for("127.0.0.1") as server:
        done = depute("run", "Explore", "Go.", environ=server.environ() | trusting)
    assert (done.returncode, done.stdout) == (0, "Done.\n")


@pytest.mark.parametrize(("name", "is_trusted"), [("127.0.0.1", False), ("other.test", True)])
def test_a_stranger_or_another_name_never_gets_the_key(trusting, name, is_trusted):
    with server_certified_for(name) as server:
        done = depute("run", "Explore", "Go.", environ=server.environ() | (trusting if is_trusted else {}))
    assert (done.returncode, server.requests) == (1, [])
    assert "its certificate is not trusted" in done.stderr


async def test_a_proxy_tunnels_without_seeing_the_key(trusting):
    seen = bytearray()

    async def relay(source, sink):
        with suppress(ConnectionError):
            while data := await source.read(65536):
                seen.extend(data)
                sink.write(data)
        sink.close()

    async def tunnel(from_client, to_client):
        seen.extend(await from_client.readuntil(b"\r\n\r\n"))
        from_server, to_server = await asyncio.open_connection("127.0.0.1", server.port)
        to_client.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(relay(from_client, to_server), relay(from_server, to_client))

    with server_certified_for("models.test") as server:
        async with await asyncio.start_server(tunnel, "127.0.0.1") as proxy:
            route = {
                "ANTHROPIC_BASE_URL": "https://models.test",
                "HTTPS_PROXY": f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}",
            }
            environ = server.environ() | trusting | route
            done = await asyncio.to_thread(depute, "run", "Explore", "Go.", environ=environ)
    assert (done.stdout, server.requests[0].headers["x-api-key"]) == ("Done.\n", KEY)
    assert seen.startswith(b"CONNECT models.test:443 ")
    assert KEY.encode() not in seen
