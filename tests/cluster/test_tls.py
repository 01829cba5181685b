"""Temporal's own settings for TLS, tried on a front for the server that demands a client's certificate."""

import asyncio
import ssl
from contextlib import suppress

import pytest
import trustme

from tests.support.agents import write
from tests.support.cli import depute

pytestmark = pytest.mark.slow


async def pipe(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()


def test_a_submitter_and_a_worker_connect_with_mutual_tls(cluster, tmp_path, home):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    client = authority.issue_cert("client.test")
    files = {
        "server_ca_cert_path": write(tmp_path / "ca.pem", authority.cert_pem.bytes().decode()),
        "client_cert_path": write(tmp_path / "cert.pem", client.cert_chain_pems[0].bytes().decode()),
        "client_key_path": write(tmp_path / "key.pem", client.private_key_pem.bytes().decode()),
    }
    variables = {f"TEMPORAL_TLS_{name.upper()}": str(path) for name, path in files.items()}
    profile = "[profile.default.tls]\n" + "".join(f'{name} = "{path}"\n' for name, path in files.items())
    cluster.serve(lambda _: "Done.")

    def use(address):
        cluster.flags[1] = address
        assert "cannot be reached" in cluster.run("reader", "Go").stderr
        assert "UnknownIssuer" in depute("worker", *cluster.flags, environ={"TEMPORAL_TLS": "true"}).stderr
        cluster.worker(environ=variables | {"TEMPORAL_API_KEY": "key-for-temporal"})
        write(home / ".config/temporalio/temporal.toml", profile)
        assert cluster.run("reader", "Go").stdout == "Done.\n"

    async def forward(reader, writer):
        back = await asyncio.open_connection("127.0.0.1", cluster.temporal.port)
        await asyncio.gather(pipe(reader, back[1]), pipe(back[0], writer))

    async def main():
        front = await asyncio.start_server(forward, "127.0.0.1", 0, ssl=context)
        await asyncio.to_thread(use, f"127.0.0.1:{front.sockets[0].getsockname()[1]}")
        front.close()

    asyncio.run(main())
