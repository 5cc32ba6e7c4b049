"""Makes the modules that are embedded in the library importable as the package _detshim, and starts them."""

from __future__ import annotations

import ctypes
import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Callable

PACKAGE = "_detshim"
Fits = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p)
Ask = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_char_p, ctypes.POINTER(ctypes.c_char_p), ctypes.c_size_t, Fits)
ask_library = Ask(globals()["ADDRESS"])


def ask(question: str, *words: str, fits: Callable[[str], bool] = bool) -> str | None:
    texts = (ctypes.c_char_p * len(words))(*(word.encode(errors="replace") for word in words))
    answer: bytes | None = ask_library(question.encode(), texts, len(words), Fits(lambda text: fits(text.decode())))
    return None if answer is None else answer.decode()


class EmbeddedModules:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        is_ours = name.partition(".")[0] == PACKAGE
        return ModuleSpec(name, self, is_package=name == PACKAGE) if is_ours else None  # type: ignore[arg-type]

    def create_module(self, _: ModuleSpec) -> None:
        pass

    def exec_module(self, module: ModuleType) -> None:
        file = module.__name__.rpartition(".")[2] + ".py"
        vars(module)["ask"] = ask
        exec(compile(ask("source", file) or "", f"detshim/{file}", "exec"), vars(module))


finder = EmbeddedModules()
sys.meta_path.insert(0, finder)
try:
    for part in ("pins", "triton_tuner", "inductor_tuners", "inductor_assignments", "cupy_cache"):
        importlib.import_module(f"{PACKAGE}.{part}")
finally:
    sys.meta_path.remove(finder)
