"""Reaching Temporal. TLS, the API key and the namespace come from its own settings."""

import asyncio
import logging
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import cache

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError

from depute.core.errors import UsageError
from depute.core.text import one_line

PATIENCE = timedelta(seconds=5)
SECRETS = ("TEMPORAL_API_KEY", "TEMPORAL_TLS_CLIENT_KEY_DATA", "TEMPORAL_CODEC_AUTH")

_ADDRESS = re.compile(r"(?:(?:grpc|http)://)?(?P<host>[\w.-]+|\[[\da-fA-F:.]+\])(?::(?P<port>\d{1,5}))?/?")
_DEFAULT_PORT = 7233


def secret_variables() -> list[str]:
    return [*SECRETS, *(name for name in os.environ if name.startswith("TEMPORAL_GRPC_META_"))]


async def connect(address: str) -> Client:
    """Raises `UsageError`."""
    if not (found := _ADDRESS.fullmatch(address.strip())):
        raise UsageError("--cluster takes HOST:PORT, as in localhost:7233. TEMPORAL_TLS=true turns TLS on.")
    try:
        settings = await asyncio.to_thread(ClientConfig.load_client_connect_config)
    except (RuntimeError, OSError, ValueError) as error:
        raise UsageError(f"Temporal's settings cannot be read: {_why(error)}.") from None
    settings["target_host"] = f"{found['host']}:{found['port'] or _DEFAULT_PORT}"
    try:
        async with asyncio.timeout(PATIENCE.total_seconds()):
            return await Client.connect(**settings, runtime=_runtime())
    except (RuntimeError, ValueError, TimeoutError) as error:
        raise UsageError(f"The Temporal server at {address} cannot be reached: {_why(error)}.") from None


@asynccontextmanager
async def asking(client: Client) -> AsyncIterator[None]:
    """Around a request, so that its failure is a `UsageError`, and comes soon."""
    try:
        async with asyncio.timeout(2 * PATIENCE.total_seconds()):
            yield
    except (RPCError, TimeoutError) as error:
        address = client.service_client.config.target_host
        raise UsageError(f"A request to the Temporal server at {address} failed: {_why(error)}.") from None


async def has_workers(client: Client, queue: str) -> bool:
    """Temporal remembers a worker for some minutes. Raises `UsageError`, as for a wrong namespace."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    async with asking(client):
        return bool((await client.workflow_service.describe_task_queue(request, retry=True)).pollers)


@cache
def _runtime() -> Runtime:
    """Unless the user is debugging, depute says in its own words what Temporal would log."""
    if logging.getLogger("depute").isEnabledFor(logging.DEBUG):
        return Runtime.default()
    logging.getLogger("temporalio").addHandler(logging.NullHandler())
    return Runtime(telemetry=TelemetryConfig(logging=None))


def _why(error: Exception) -> str:
    """Temporal's core nests its causes, and the innermost says the most."""
    said = re.findall(
        r'(?:message|error): "([^"]+)"|(InvalidCertificate\(\w+|InvalidMessage\(\w+)', str(error)
    )
    words = "".join(said[-1]).replace("(", ": ") if said else str(error)
    return one_line(words, 300).removesuffix(".") or "no answer"
