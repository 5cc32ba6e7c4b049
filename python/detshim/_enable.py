"""A library can be preloaded only when a process starts, so the script starts again in its own process."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Union

from detshim._command import environment_under
from detshim._library import Error, is_loaded

Word = Union[str, int, "os.PathLike[str]"]
INSTEAD = "call it at the top of the main script, or start the job with: python -m detshim run -- COMMAND"


def entries_of(name: str) -> list[str]:
    return [os.fsdecode(entry) for entry in Path("/proc/self", name).read_bytes().split(b"\0")[:-1]]


def can_start_again(words: list[str]) -> bool:
    """Whether these words still lead to the running program, from the folder that it is in now."""
    main = sys.modules["__main__"]
    if hasattr(sys, "ps1") or not words:
        return False
    # The second is so while -m still imports the module's package.
    if getattr(getattr(main, "__spec__", None), "name", "__main__") != "__main__" or sys.argv[:1] == ["-m"]:
        return sys.flags.isolated > 0 or getattr(sys.flags, "safe_path", False) or os.getcwd() in sys.path
    script = getattr(main, "__file__", None)
    if script is None:
        return sys.argv[:1] == ["-c"] and "-c" in words
    # A folder or an archive is run by the __main__.py in it.
    place = Path(os.path.abspath(script))
    places = (place, place.parent) if place.name == "__main__.py" else (place,)
    return any(
        Path(os.path.abspath(word)) in places and (os.path.isfile(word) or os.path.isdir(word)) for word in words
    )


def why_too_late(words: list[str]) -> str | None:
    if "ipykernel" in sys.modules:
        return "a running notebook cannot be given a preload; install a kernel with: python -m detshim.notebook"
    if "_pytest" in sys.modules:
        return "pytest has already started; run it with: python -m detshim run -- pytest"
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and (multiprocessing.parent_process() or "--multiprocessing-fork" in words):
        return f"this is a worker of a process that runs without detshim; {INSTEAD}"
    if threading.active_count() > 1 or (multiprocessing and multiprocessing.active_children()):
        return f"other threads or workers are running; {INSTEAD}"
    if "/dev/nvidia" in Path("/proc/self/maps").read_text(errors="replace"):
        return f"this process has already used the GPU; {INSTEAD}"
    if not can_start_again(words):
        return f"this program cannot be started again: it is interactive or piped in, or has changed folder; {INSTEAD}"
    return None


def option_for(name: str, value: Word | Sequence[Word]) -> str:
    values = value if isinstance(value, (list, tuple)) else [value]
    words = (os.fspath(each) if isinstance(each, os.PathLike) else str(each) for each in values)
    return f"--{name}=" + (":" if name == "db" else ",").join(words)


def enable(
    *,
    mode: str | None = None,
    report: Word | None = None,
    db: Word | Sequence[Word] | None = None,
    disable: str | Sequence[str] | None = None,
    lock: Word | None = None,
    verify: bool | None = None,
    scratch: str | int | None = None,
    log: str | None = None,
    xla: str | None = None,
    cache: Word | None = None,
) -> None:
    """Turns detshim on, by running the script again from its first line. So put it before any other work.

    The keywords are the options of `detshim run`. If detshim is already loaded, this does nothing.
    Raises Error if a setting is bad, or if it is too late.
    """
    options = [option_for(name, value) for name, value in dict(locals()).items() if value is not None]
    if is_loaded():
        return
    words = entries_of("cmdline")[1:]
    if reason := why_too_late(words):
        raise Error(f"detshim.enable() cannot work here: {reason}")
    environment = environment_under(options)
    # The loader only warns of a preload that it cannot use.
    if f"LD_PRELOAD={environment['LD_PRELOAD']}" in entries_of("environ"):
        raise Error("detshim's library did not load; to see why, run: python -m detshim doctor")
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, ValueError):
            stream.flush()
    os.execve(sys.executable, [sys.executable, *words], environment)
