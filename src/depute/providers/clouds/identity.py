"""The user's identity on a cloud: signs each request, and signs in again before the credentials end."""

import asyncio
import math
import time
from collections.abc import Mapping

import msgspec

from depute.core.calling import end_tasks
from depute.core.errors import DeputeError
from depute.providers.child import Child
from depute.providers.clouds.sign_in import Grant, Order
from depute.providers.endpoint import Key
from depute.providers.failures import AttemptError, Kind

SIGN_IN_SECONDS = 120
_RENEW_SECONDS_EARLY = 240
_SECONDS_BETWEEN_TRIES = 30


class Identity:
    def __init__(self, order: Order, environ: Mapping[str, str]) -> None:
        self._order = order
        self._environ = environ
        self._grant = Grant(expires=0)
        self._signed_in = -math.inf
        self._renew_at = 0.0
        self._renewal: asyncio.Task[None] | None = None
        self._secrets: dict[str, Key] = {}

    async def aclose(self) -> None:
        if self._renewal:
            await end_tasks(self._renewal)

    async def grant(self) -> Grant:
        """Raises `AttemptError` when there are no credentials that still hold."""
        if time.time() >= self._renew_at:
            if self._renewal is None or self._renewal.done():
                self._renewal = asyncio.create_task(self._renew())
            await asyncio.shield(self._renewal)
        return self._grant

    async def headers(self, url: str, body: bytes) -> dict[str, str]:
        grant = await self.grant()
        if not grant.secret_key:
            return {"authorization": f"Bearer {grant.token}"}
        from depute.providers.clouds import aws

        return await asyncio.to_thread(aws.signature, grant, url, body)

    def was_refused(self, sent: float) -> None:
        """Requests that were refused together bring on one sign-in. `sent` is by the monotonic clock."""
        if self._signed_in <= sent:
            self._renew_at = 0

    def hide(self, text: str) -> str:
        """AWS answers a wrong signature with all that was signed, the session's token included."""
        for secret in self._secrets.values():
            text = secret.hide(text)
        return text

    async def _renew(self) -> None:
        try:
            self._grant = self._from_variables() or await self._from_library()
        except (DeputeError, TimeoutError) as error:
            if time.time() >= self._expires:
                reason = str(error) or f"no answer in {SIGN_IN_SECONDS} s"
                raise AttemptError(Kind.SIGNED_OUT, self.hide(reason)) from None
        self._signed_in = time.monotonic()
        for secret in filter(None, (self._grant.token, self._grant.secret_key)):
            self._secrets[secret] = Key("", secret)
        # A library may hand back the same token until its last minutes.
        soonest = min(time.time() + _SECONDS_BETWEEN_TRIES, self._expires)
        self._renew_at = max(self._expires - _RENEW_SECONDS_EARLY, soonest)

    @property
    def _expires(self) -> float:
        return math.inf if self._grant.expires is None else self._grant.expires

    def _from_variables(self) -> Grant | None:
        """AWS's library would look here first, so the usual case in CI needs no process."""
        access, secret, token = (
            self._environ.get(f"AWS_{name}", "").strip()
            for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")
        )
        if not (self._order.cloud == "bedrock" and self._order.region and access and secret):
            return None
        return Grant(token=token, access_key=access, secret_key=secret, region=self._order.region)

    async def _from_library(self) -> Grant:
        # A program that hands out credentials may need any of the user's variables.
        child = await Child.start(
            "clouds.sign_in", self._order, title="The sign-in", environ=self._environ, needs=("",)
        )
        try:
            async with asyncio.timeout(SIGN_IN_SECONDS):
                return msgspec.json.decode(await child.result(lambda _: None), type=Grant)
        finally:
            await child.stop()
