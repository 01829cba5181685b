"""When a schedule fires. Temporal reads the cron line's fields, and says what is wrong with them."""

import os
import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from msgspec import Struct

from depute.core.errors import UsageError, did_you_mean

_WORDS = ("@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually")
# Temporal would also take seconds, years, comments and a zone of the line's own.
_FIVE_FIELDS = re.compile(r"[^\s@#=]+( [^\s@#=]+){4}")


class Timing(Struct, frozen=True):
    cron: str
    zone: str

    @classmethod
    def read(cls, cron: str, zone: str | None) -> Self:
        """Blocks. Raises `UsageError`."""
        cron, zones = " ".join(cron.split()), available_timezones() - {"localtime"} | {"UTC"}
        if not (cron in _WORDS or (cron.isprintable() and _FIVE_FIELDS.fullmatch(cron))):
            raise UsageError(
                f"--cron {cron!r} is no cron line. Give minute, hour, day, month and weekday in quotes, "
                f"as in '0 2 * * *', or one of {', '.join(_WORDS)}."
            )
        if zone is None:
            return cls(cron, own if (own := _machines_zone()) in zones else "UTC")
        if zone not in zones:
            # Short names such as PST and MST look alike, and are hours apart.
            near = {
                each for each in zones if each.lower() == zone.lower() or ("/" in each and each[:4] != "Etc/")
            }
            hint = did_you_mean(zone, near) or " Give a name such as Europe/Berlin or UTC."
            raise UsageError(f"--timezone: there is no zone {zone!r}.{hint}")
        return cls(cron, zone)

    @property
    def names_day_and_weekday(self) -> bool:
        """Then cron would fire on either, but Temporal fires where both hold."""
        return self.cron not in _WORDS and not any(each.startswith("*") for each in self.cron.split()[2::2])

    def local(self, moment: datetime) -> datetime:
        zone: tzinfo = UTC
        with suppress(ZoneInfoNotFoundError):  # Another machine may have added the schedule.
            zone = ZoneInfo(self.zone)
        return moment.astimezone(zone)


def _machines_zone() -> str:
    name = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    return re.sub("^.*/zoneinfo[^/]*/", "", os.path.realpath(name)) if name.startswith("/") else name
