"""Leaves each of torch.compile's tuners one candidate, keeps their caches out, and reports any other timing."""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib.util
import re
import sys
import threading
from typing import Any, Callable, Iterator

from . import configs, host, imports
from .inductor_assignments import REMEDY as ASSIGNMENTS

REMEDY = "torch.compile.choice"
Original = Callable[..., Any]
thread = threading.local()


@contextlib.contextmanager
def timing_on_purpose() -> Iterator[None]:
    thread.depth = getattr(thread, "depth", 0) + 1
    try:
        yield
    finally:
        thread.depth -= 1


def choice_for(tuner: Any, name: str) -> host.Choice:
    # A kernel's number follows its place in the graph, and its source has a placeholder or that number.
    own_name = tuner.fn.__name__
    source = tuner.fn.src.replace(own_name, "")
    facts = configs.facts(source, tuner.size_hints, list(tuner.triton_meta["signature"].values()))
    return host.Choice(REMEDY, name, re.sub(r"_\d+$", "", own_name)[:80], facts)


def launcher_by_rule(tuner: Any) -> Any:
    launchers = list(tuner.launchers)
    if tuner.custom_kernel:
        order = configs.by_preference([launcher.config for launcher in launchers], lambda _: None)
        launchers.sort(key=lambda launcher: order.index(launcher.config))
    return min(launchers, key=lambda launcher: max(launcher.n_spills or 0, configs.MOST_SPILLS))


def choose_launcher(original: Original, self: Any, *arguments: Any, **keywords: Any) -> None:
    def timed() -> Any:
        with timing_on_purpose():
            original(self, *arguments, **keywords)
        return self.launchers[0]

    if host.count_if_left_alone(REMEDY):
        timed()
        return
    by_spelling = {configs.spelling(launcher.config): launcher for launcher in self.launchers}
    self.launchers = list(by_spelling.values())
    self.launchers = [configs.choose(choice_for(self, "inductor"), by_spelling, timed, lambda: launcher_by_rule(self))]
    # Timing zeroes these, and a kernel may count on it.
    if hasattr(self, "reset_to_zero_args"):
        self.reset_to_zero_args(*arguments, **keywords)


def config_from(winner: str, start: Any, descent: Any) -> Any:
    """The descent's winner is on no list. Returns None unless it has the start's fields, within Inductor's limits."""
    config = copy.deepcopy(start)
    found = dict(field.partition("=")[::2] for field in winner.split(","))
    for name, value in configs.fields_of(start).items():
        text = found.get(name, "")
        if text == configs.word(configs.plain(value)):
            continue
        number = int(text) if re.fullmatch(r"[1-9]\d{0,5}", text) else 0
        is_a_step = name.lower() == "num_stages" or number & (number - 1) == 0
        if not number or not is_a_step or name not in descent.tunable_fields or descent.value_too_large(name, number):
            return None
        if name in config.kwargs:
            config.kwargs[name] = number
        else:
            setattr(config, name, number)
    return config if configs.spelling(config) == winner else None


def descend(original: Original, self: Any, launcher: Any, *arguments: Any, **keywords: Any) -> Any:
    """The original compiles the winner, and knows which kernels have no descent."""
    descent = self.coordesc_tuner
    search = descent.autotune

    def autotune(try_config: Callable[[Any], float], start: Any, *rest: Any) -> Any:
        if host.count_if_left_alone(REMEDY):
            return search(try_config, start, *rest)
        choice = choice_for(self, "inductor.descent")
        choice = choice._replace(facts=f"{choice.facts} {configs.spelling(start)}")
        locked = choice.replay(lambda winner: config_from(winner, start, descent) is not None)
        if not locked and host.is_recording():
            winner = search(try_config, start, *rest)
            choice.record(configs.spelling(winner))
            return winner
        if not locked or locked == configs.spelling(start):
            return start
        winner = config_from(locked, start, descent)
        self.bench = lambda *_, **__: float("nan")
        try:
            try_config(winner)
        finally:
            del self.bench
        return winner

    descent.autotune = autotune
    try:
        with timing_on_purpose():
            return original(self, launcher, *arguments, **keywords)
    finally:
        del descent.autotune


def descend_one_field(original: Original, fn: Any, init_val: Any, *rest: Any, **keywords: Any) -> Any:
    if host.count_if_left_alone(REMEDY):
        return original(fn, init_val, *rest, **keywords)
    host.count_as_steered(REMEDY, "chosen by rule")
    return init_val


def template_spelling(candidate: Any) -> str:
    numbers = re.findall(r"\w+=\d+\b", getattr(candidate, "description", None) or getattr(candidate, "debug_extra", ""))
    return configs.word(",".join([re.sub(r"_\d+$", "", candidate.name), *numbers]))


def template_by_rule(name: str, candidates: list[Any]) -> Any:
    module = sys.modules["torch._inductor.select_algorithm"]
    for candidate in candidates:
        if isinstance(candidate, module.ExternKernelCaller):
            return candidate
    # Flex attention lists its default last.
    for candidate in reversed(candidates) if name.startswith("flex") else candidates:
        with contextlib.suppress(Exception):
            getattr(candidate, "precompile", bool)()
            return candidate
    return candidates[0]


def choose_template(
    original: Original, self: Any, name: str, choices: Any, input_nodes: Any, layout: Any, *rest: Any, **keywords: Any
) -> Any:
    choices = [choice for choice in choices if choice is not None]
    if len(choices) < 2 or host.count_if_left_alone(REMEDY):
        with timing_on_purpose():
            return original(self, name, choices, input_nodes, layout, *rest, **keywords)
    # Otherwise the scheduler would choose later, by timing fusions.
    keywords["return_multi_template"] = False
    results: list[Any] = []

    def timed() -> Any:
        """The original returns only the winner's node."""
        asked = []

        def output_node(candidate: Any) -> Any:
            asked.append(candidate)
            return type(candidate).output_node(candidate)

        for candidate in by_spelling.values():
            candidate.output_node = functools.partial(output_node, candidate)
        with timing_on_purpose():
            results.append(original(self, name, list(by_spelling.values()), input_nodes, layout, *rest, **keywords))
        return asked[-1]

    for narrow in getattr(self, "preprocessing_fns", []):
        choices = narrow(choices) or choices
    by_spelling = {template_spelling(candidate): candidate for candidate in choices}
    inputs = sys.modules["torch._inductor.select_algorithm"].create_inputs_key(input_nodes)
    facts = configs.facts(inputs, sys.modules["torch"].get_float32_matmul_precision())
    choice = host.Choice(REMEDY, "inductor.template", name, facts)
    winner = configs.choose(choice, by_spelling, timed, lambda: template_by_rule(name, choices))
    if results:
        return results[0]
    with timing_on_purpose():
        return original(self, name, [winner], input_nodes, layout, *rest, **keywords)


def open_cache_of_winners(original: Original, *arguments: Any, **keywords: Any) -> Any:
    return original(*arguments, **keywords) if host.count_if_left_alone(REMEDY) else None


def key_graph(original: Original, self: Any, *arguments: Any, **keywords: Any) -> None:
    """A cached graph holds the choices that were made for it."""
    original(self, *arguments, **keywords)
    remedies = [remedy for remedy in (REMEDY, ASSIGNMENTS) if not host.leaves_alone(remedy)]
    if remedies:
        self.detshim = (host.what_decides_bits(), *remedies)


def watch_clock(original: Original, *arguments: Any, **keywords: Any) -> Any:
    """A program may use Inductor's clock for its own benchmarks."""
    # Its own frame would be a cycle, and would keep tensors past the check of CUDA graphs' pool.
    frame: Any = sys._getframe(1)
    while frame and not getattr(thread, "depth", 0):
        module = frame.f_globals.get("__name__", "")
        if module.startswith("torch._inductor.") and not module.endswith(("benchmarking", "_benchmark", ".utils")):
            host.count_as_not_fixed(REMEDY, f"{module}.{frame.f_code.co_name} chooses by timing")
            break
        frame = frame.f_back
    return original(*arguments, **keywords)


PATCHES: dict[str, dict[str, Original]] = {
    "runtime.triton_heuristics": {
        "CachingAutotuner.autotune_to_one_config": choose_launcher,
        "CachingAutotuner.coordinate_descent_tuning": descend,
    },
    "runtime.coordinate_descent_tuner": {"CoordescTuner.autotune_single_field": descend_one_field},
    "runtime.autotune_cache": {"AutotuneCache.create": open_cache_of_winners},
    "runtime.benchmarking": {"benchmarker.benchmark_gpu": watch_clock},
    "utils": {"do_bench_using_profiling": watch_clock},
    "select_algorithm": {"AlgorithmSelectorCache.__call__": choose_template},
    "codecache": {"FxGraphHashDetails.__init__": key_graph},
}


def find_moved_modules() -> None:
    for module in PATCHES:
        with contextlib.suppress(ImportError):
            if importlib.util.find_spec(f"torch._inductor.{module}"):
                continue
        return imports.report_change(REMEDY, f"torch._inductor.{module}")


for module, wrappers in PATCHES.items():
    imports.patch(REMEDY, f"torch._inductor.{module}", wrappers, optional=("CoordescTuner.autotune_single_field",))
imports.after("torch._inductor.compile_fx", find_moved_modules)
