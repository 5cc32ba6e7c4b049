"""The verdict so far."""

from __future__ import annotations

import json
import re
import sys
from dataclasses import dataclass, field
from html import escape
from typing import NamedTuple

from detshim._library import Error, ask, is_loaded

CELL = '<td style="text-align: {}; white-space: {}">{}</td>'


class NotDeterministicError(AssertionError):
    """Runs can differ, or nothing was checked."""


class Row(NamedTuple):
    outcome: str
    times: int
    text: str
    can_differ: bool


def as_html(text: str, is_bold: bool = False) -> str:
    # CSS could break a long name too, but Jupyter drops that from a notebook that it does not trust.
    html = "<wbr>".join(escape(part) for part in re.split(r"(\S{30})(?=\S)", text) if part)
    return f"<strong>{html}</strong>" if is_bold else html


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
        def line(row: Row) -> str:
            outcome = as_html(row.outcome, row.can_differ)
            cells = ("left", "nowrap", outcome), ("right", "nowrap", row.times), ("left", "normal", as_html(row.text))
            return f"<tr>{''.join(CELL.format(*cell) for cell in cells)}</tr>"

        table = f"<table>{''.join(map(line, self.rows))}</table>" if self.rows else ""
        verdict = f"<p>{as_html(self.verdict, not self.deterministic)}</p>" if self.verdict else ""
        # Without these classes, Jupyter would take the text between two dollars for a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>detshim: {escape(self.seen)}</p>{table}{verdict}</div>'


def for_notebooks(line: str) -> str:
    """The summary says to check this process's command, but a Jupyter kernel's would only wait for cells."""
    if "ipykernel.kernelapp" not in sys.modules:
        return line
    return re.sub(r": (detshim check.*? --) .*", r", put the cells in job.py and run: \1 python job.py", line)


def report() -> Report:
    """Waits for the GPU that this thread uses. Raises Error if detshim is not loaded."""
    if not is_loaded() or ask("mode") == "off":
        raise Error("detshim is off in this process; call detshim.enable() at the top of the script")
    fields = json.loads(ask("summary"))
    return Report(
        deterministic=fields["deterministic"],
        seen=fields["seen"],
        rows=tuple(Row(*row) for row in fields["rows"]),
        verdict=for_notebooks(fields["verdict"]),
        lines=[for_notebooks(line) for line in fields["lines"]],
    )


def assert_deterministic() -> None:
    """Raises NotDeterministicError unless kernels have run under detshim, and nothing lets runs differ."""
    __tracebackhide__ = True
    try:
        so_far = report()
    except Error as error:
        raise NotDeterministicError(str(error)) from None
    if not so_far:
        raise NotDeterministicError(str(so_far))
