"""Runs code before and after the program imports a module, and replaces the module's functions."""

from __future__ import annotations

import functools
import inspect
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable

from . import host

Step = Callable[[], None]
befores: dict[str, list[Step]] = {}
afters: dict[str, list[Step]] = {}


def run(steps: dict[str, list[Step]], name: str) -> None:
    for step in steps.pop(name, []):
        step()


def catch_up() -> None:
    """These modules start in the middle of an import, whose end only a later one shows."""
    for name in [name for name in list(afters) if sys.modules.get(name)]:
        if not getattr(sys.modules[name].__spec__, "_initializing", False):
            run(afters, name)


def before(name: str, step: Step) -> None:
    befores.setdefault(name, []).append(step)
    if sys.modules.get(name):
        run(befores, name)


def after(name: str, step: Step) -> None:
    afters.setdefault(name, []).append(step)
    catch_up()


class WatchedLoader:
    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__spec__.loader = module.__loader__ = self.loader
        run(befores, module.__spec__.name)
        self.loader.exec_module(module)
        run(afters, module.__spec__.name)


class Watcher:
    def find_spec(self, name: str, *rest: Any, **more: Any) -> ModuleSpec | None:
        catch_up()
        if name not in befores and name not in afters:
            return None
        finders = (other for other in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(other, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, *rest, **more) for finder in finders)), None)
        if spec and spec.loader:
            spec.loader = WatchedLoader(spec.loader)  # type: ignore[assignment]
        return spec


def report_change(remedy: str, what: str) -> None:
    host.count_as_not_fixed(remedy, f"{what} is not as detshim knows it, so it was left alone")


def wrap(module: str, path: str, wrapper: Callable[..., Any]) -> Step:
    """Returns the step that does it. `wrapper` gets the original, and then its arguments."""
    *owners, name = path.split(".")
    owner = functools.reduce(getattr, owners, sys.modules[module])
    original = getattr(owner, name)
    # A parameter that the wrapper names must be in the same place.
    ours = list(inspect.signature(wrapper).parameters.values())[1:]
    named = [parameter.name for parameter in ours if parameter.kind == parameter.POSITIONAL_OR_KEYWORD]
    if list(inspect.signature(original).parameters)[: len(named)] != named:
        raise TypeError(path)

    @functools.wraps(original)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(original, *arguments, **keywords)

    is_static = isinstance(inspect.getattr_static(owner, name), staticmethod)
    return lambda: setattr(owner, name, staticmethod(wrapped) if is_static else wrapped)


def patch(remedy: str, module: str, wrappers: dict[str, Callable[..., Any]], optional: tuple[str, ...] = ()) -> None:
    """These are private interfaces. If one has changed, none is wrapped. Some releases lack the `optional` ones."""

    def apply() -> None:
        steps = []
        for path, wrapper in wrappers.items():
            try:
                steps.append(wrap(module, path, wrapper))
            except (AttributeError, TypeError, ValueError) as error:
                if path not in optional or not isinstance(error, AttributeError):
                    return report_change(remedy, f"{module}.{path}")
        for step in steps:
            step()

    after(module, apply)


sys.meta_path.insert(0, Watcher())
