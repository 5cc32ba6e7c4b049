"""What the library does for these modules. interpose/steer/python.cpp answers."""

from __future__ import annotations

from typing import Callable, NamedTuple

ask: Callable[..., str | None] = globals()["ask"]  # start.py puts it there


def leaves_alone(remedy: str) -> bool:
    return ask("leaves_alone", remedy) is not None


def count_if_left_alone(remedy: str) -> bool:
    return ask("count_if_left_alone", remedy) is not None


def is_recording() -> bool:
    return ask("is_recording") is not None


def count_as_steered(remedy: str, detail: str) -> None:
    ask("steered", remedy, detail)


def count_as_not_fixed(remedy: str, reason: str) -> None:
    if not count_if_left_alone(remedy):
        ask("not_fixed", remedy, reason)


def what_decides_bits() -> str:
    """For the keys of caches."""
    return ask("bits") or ""


def pins() -> list[list[str]]:
    """Each variable that is set on import, and its reader."""
    return [line.split() for line in (ask("pins") or "").splitlines()]


def pinned_value(variable: str) -> str | None:
    return ask("pin", variable)


def count_pin(variable: str, is_ours: bool) -> None:
    ask("count_pin", variable, "ours" if is_ours else "")


class Choice(NamedTuple):
    remedy: str
    tuner: str
    name: str
    facts: str  # all that the winner depends on

    def replay(self, fits: Callable[[str], bool]) -> str | None:
        """Counts how the choice is made, too."""
        return ask("replay", *self, fits=fits)

    def record(self, winner: str) -> None:
        ask("record", *self, winner)
