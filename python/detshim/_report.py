"""The verdict so far."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from html import escape
from typing import NamedTuple

from detshim._library import Error, ask, is_loaded

CELL = '<td style="text-align: {}; overflow-wrap: anywhere; white-space: {}">{}</td>'


class NotDeterministicError(AssertionError):
    """Runs can differ, or nothing was checked."""


class Row(NamedTuple):
    outcome: str
    times: int
    text: str
    can_differ: bool


@dataclass(frozen=True, repr=False)
class Report:
    """What the summary would say now. It is true if `deterministic` is."""

    deterministic: bool
    seen: str
    rows: tuple[Row, ...]
    verdict: str
    lines: list[str] = field(compare=False)

    def __bool__(self) -> bool:
        return self.deterministic

    def __repr__(self) -> str:
        return "\n".join(self.lines)

    def _repr_html_(self) -> str:
        def as_html(row: Row) -> str:
            outcome = f"<strong>{escape(row.outcome)}</strong>" if row.can_differ else escape(row.outcome)
            cells = ("left", "nowrap", outcome), ("right", "nowrap", row.times), ("left", "normal", escape(row.text))
            return f"<tr>{''.join(CELL.format(*cell) for cell in cells)}</tr>"

        table = f"<table>{''.join(map(as_html, self.rows))}</table>" if self.rows else ""
        # Without these classes, Jupyter would take the text between two dollars for a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>detshim: {escape(self.seen)}</p>{table}'
            f"<p>{escape(self.verdict)}</p></div>"
        )


def report() -> Report:
    """Waits for the GPU that this thread uses. Raises Error if detshim is not loaded."""
    if not is_loaded() or ask("mode") == "off":
        raise Error("detshim is off in this process; call detshim.enable() at the top of the script")
    fields = json.loads(ask("summary"))
    return Report(**{**fields, "rows": tuple(Row(*row) for row in fields["rows"])})


def assert_deterministic() -> None:
    """Raises NotDeterministicError unless kernels have run under detshim, and nothing lets runs differ."""
    __tracebackhide__ = True
    try:
        so_far = report()
    except Error as error:
        raise NotDeterministicError(str(error)) from None
    if not so_far:
        raise NotDeterministicError(str(so_far))
