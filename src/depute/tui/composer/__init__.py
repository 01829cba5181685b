"""The place to type."""

from depute.tui.composer.composer import Composer
from depute.tui.composer.keyboard import repair_keyboard

__all__ = ["Composer", "repair_keyboard"]
