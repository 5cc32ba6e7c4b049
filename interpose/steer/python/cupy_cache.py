"""Keeps CuPy from using the cubins that it cached without detshim, which have no PTX to rewrite."""

from __future__ import annotations

from typing import Any, Callable

from . import host, imports

REMEDY = "rewrite"


def compile_with_ptx(original: Callable[..., Any], source: str, options: Any, *rest: Any, **keywords: Any) -> Any:
    """The options are part of the cache's key."""
    if not host.leaves_alone(REMEDY) and not {"-lineinfo", "--generate-line-info", "-G", "--device-debug"} & {*options}:
        options = (*options, "-lineinfo")
    return original(source, options, *rest, **keywords)


imports.patch(REMEDY, "cupy.cuda.compiler", {"_compile_with_cache_cuda": compile_with_ptx})
