"""Sets the variables that packages read in Python, which copies the environment and never calls getenv."""

from __future__ import annotations

import os
from typing import Any, Callable

from . import host, imports


def pin(variable: str, reader: str) -> None:
    module, _, function = reader.partition(":")
    is_ours = False

    def set_it() -> None:
        nonlocal is_ours
        value = host.pinned_value(variable)
        if value and variable not in os.environ:
            os.environ[variable] = value
            is_ours = True

    def count() -> None:
        host.count_pin(variable, is_ours)

    def count_call(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        count()
        return original(*arguments, **keywords)

    imports.before(module.partition(".")[0], set_it)
    if function:
        imports.patch("python", module, {function: count_call}, optional=(function,))
    else:
        imports.before(module, count)


for row in host.pins():
    pin(*row)
