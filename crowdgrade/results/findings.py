"""What the checks of a fit have found. Every output shows this list, and decisions consult it."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

Severity = Literal["error", "warning", "caution", "note"]
Statement = str | tuple[str, Iterable[Hashable]]  # a message, and any groups that it is about
F = TypeVar("F", contravariant=True)


@dataclass(frozen=True)
class Finding:
    """The result of one check.

    Attributes
    ----------
    code : str
        Names the check.
    severity : {"error", "warning", "caution", "note"}
        An error withholds every decision about its groups. A warning is of input that had no
        effect, a caution limits what the result means, and a note describes the result.
    message : str
    groups : tuple
        The groups that it concerns. Without any, it concerns the whole fit.
    """

    code: str
    severity: Severity
    message: str
    groups: tuple[Hashable, ...] = ()

    def concerns(self, groups: Iterable[Hashable]) -> bool:
        return not self.groups or not set(self.groups).isdisjoint(groups)

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Check(Generic[F]):
    """A function of a fit that yields what it finds, and the code and severity to give that."""

    code: str
    severity: Severity
    function: Callable[[F], Iterable[Statement]]

    def __call__(self, fit: F) -> list[Finding]:
        found = ((x, ()) if isinstance(x, str) else x for x in self.function(fit))
        return [Finding(self.code, self.severity, text, tuple(groups)) for text, groups in found]


def check(severity: Severity) -> Callable[[Callable[[F], Iterable[Statement]]], Check[F]]:
    """Make a check of a function, whose name is then its code."""
    return lambda function: Check(function.__name__, severity, function)
