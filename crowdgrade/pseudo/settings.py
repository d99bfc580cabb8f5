"""Checks of the settings that callers pass."""

from collections.abc import Collection

from crowdgrade.errors import InputError


def check_choice(setting: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {setting} {value!r}. Choose from {', '.join(choices)}.")


def check_whole(setting: str, value: object, least: int) -> None:
    if not hasattr(value, "__index__") or value.__index__() < least:
        raise InputError(f"{setting} is {value!r}. Give a whole number, {least} or more.")
