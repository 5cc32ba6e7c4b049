"""The library in this process, if it was preloaded. interpose/exports/questions.cpp answers."""

from __future__ import annotations

import ctypes

process = ctypes.CDLL(None)


class Error(RuntimeError):
    """detshim cannot do what was asked. The message says what to do."""


def is_loaded() -> bool:
    return hasattr(process, "detshim_ask")


def ask(question: str) -> str:
    process.detshim_ask.restype = ctypes.POINTER(ctypes.c_char)
    memory = process.detshim_ask(question.encode())
    answer = ctypes.string_at(memory).decode(errors="replace") if memory else "!it is out of memory"
    process.free(memory)
    if answer.startswith("!"):
        raise Error(f"detshim has no answer: {answer[1:]}")
    return answer


def is_active() -> bool:
    """Whether detshim is fixing this process's kernels: it is loaded, in fix or strict mode."""
    return is_loaded() and ask("mode") in ("fix", "strict")
