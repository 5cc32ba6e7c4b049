"""A tuner with the interface of Triton's. Its clock is the variable FASTEST, which names a block size."""

import os
from types import SimpleNamespace


class OutOfResources(Exception):
    pass


def config(block, num_warps):
    own = {"block": block}
    return SimpleNamespace(kwargs=own, num_warps=num_warps, num_stages=3, pre_hook=None, all_kwargs=own.copy)


class Autotuner:
    def __init__(self, kernel, configs):
        self.fn = SimpleNamespace(src=os.environ.get("SOURCE", ""), run=kernel)
        self.base_fn, self.configs, self.keys, self.arg_names = kernel, configs, ["width"], ["width"]
        self.pre_hook = lambda *_, **__: None

    def prune_configs(self, kwargs):
        return self.configs

    def _bench(self, *args, config, **meta):
        print("timed")
        return [str(config.kwargs["block"]) != os.environ["FASTEST"]]

    def run(self, *args, **kwargs):
        self.nargs = dict(zip(self.arg_names, args, strict=True))
        best = min(self.prune_configs(kwargs), key=lambda one: self._bench(*args, config=one, **kwargs))
        return self.fn.run(*args, **kwargs, **best.kwargs)


if "CHANGED" in os.environ:
    Autotuner.prune_configs = lambda self, other: self.configs
