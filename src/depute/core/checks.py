"""What the loop asks of a check on a report."""

from typing import Any, Protocol

from msgspec import Struct


class Accepted(Struct, frozen=True):
    json: Any
    output: Any
    """`json` as the type that the caller asked for."""


class Complaint(Struct, frozen=True):
    text: str


class ReportShape(Protocol):
    @property
    def schema(self) -> dict[str, Any]: ...

    def check(self, report: str) -> Accepted | Complaint: ...
