"""Wording shared by the messages of this package."""

from collections.abc import Collection, Iterable

from crowdgrade.errors import InputError


def listed(names: Iterable[object], most: int = 5) -> str:
    """Join the first few names, and count the rest."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def check_choice(setting: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {setting} {value!r}. Choose from {', '.join(choices)}.")


def check_whole(setting: str, value: object, least: int) -> None:
    if not hasattr(value, "__index__") or value.__index__() < least:
        raise InputError(f"{setting} is {value!r}. Give a whole number, {least} or more.")
