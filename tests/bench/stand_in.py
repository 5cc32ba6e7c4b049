#!/usr/bin/env python3
"""Stands in for every program that the benchmark starts, by the name that it is started under.

As an interpreter, its times tell which settings the process was given.
"""

import json
import os
import sys
import time
from pathlib import Path

US = {
    (None, None): 1000,
    ("strict", None): 1020,
    ("off", None): 1100,
    ("fix", "cublas"): 1200,
    ("audit", "xla"): 1300,
    ("fix", None): 1000,
}
program, arguments, env = Path(sys.argv[0]).name, sys.argv[1:], os.environ.get
is_preloaded = "libdetshim.so" in env("LD_PRELOAD", "")


def answer(request, module, configuration):
    us = US[env("DETSHIM_MODE"), env("DETSHIM_DISABLE")] * int(env("STAND_IN_SCALE", 1))
    verb, _, name = request.partition(" ")
    if module == "bench.jax_worker":
        factor = {"flag": 50, None: 2 if is_preloaded else 1}[env("DETSHIM_XLA")]
        return ["sum 8 x 8", "JAX step"] if verb == "list" else us * factor
    if verb in ("free", "compile", "tune"):
        return None
    if verb == "list":
        return ["model"] if name == "steps" else [f"{speed} {name}" for speed in ("fast", "slow")]
    if verb in ("step", "kernels"):
        return us if verb == "step" else {"us": us / 2}
    if request == env("STAND_IN_FAILS_AT"):
        sys.exit(1)
    if configuration == "deterministic" and verb == "slow":
        return {"us": "throws"}
    us *= {"deterministic": 4, "detshim": 3 if verb == "slow" else 0.5}.get(configuration, 1)
    return {"us": us, "bytes": 4e9 if verb == "bandwidth" else 8e6, "kernels": [["kernel", us]]}


if program == "nvidia-smi":
    print(env("STAND_IN_CARD", "NVIDIA A1"))
elif arguments == ["--version"]:
    print("detshim", env("STAND_IN_VERSION", "1.2.3"))
elif arguments[:2] == ["tune", "--"]:
    os.execv(arguments[2], arguments[2:])
elif program == "rewritten":
    assert is_preloaded
    if not env("STAND_IN_CARD"):
        times = {"baseline": 10.0, "detshim": 25.0, "one_allocation": 26.0, "baseline_in_one": 11.0}
        print(json.dumps({"name": "sum", "kernel": "plain", **times}))
elif program == "small_scatters":
    assert is_preloaded == (env("DETSHIM_MODE") == "strict")
    print(json.dumps({"name": "from a graph", "us": 7.0 if is_preloaded else 2.0}))
elif program == "launch_overhead":
    assert is_preloaded
    for name, added in (("looked up", 45), ("linked", 40), ("runtime", 9)):
        print(json.dumps({"name": name, "baseline": 3500, "added": added}))
elif program == "detshim" or arguments[0] != "-m":
    time.sleep(0.05)
    if is_preloaded:
        print("detshim: 12.00 ms: scanned\ndetshim: 8.00 ms: kernel", file=sys.stderr)
elif arguments[1] == "bench.version":
    print("" if arguments[2] == env("STAND_IN_LACKS") else "8.0" if program == "other_python" else "9.0")
else:
    assert is_preloaded == (arguments[-1] not in ("baseline", "deterministic"))
    for line in sys.stdin:
        if env("STAND_IN_LOG"):
            with open(env("STAND_IN_LOG"), "a") as log:
                print(json.dumps([os.getpid(), arguments[-1], line.strip()]), file=log)
        print(json.dumps(answer(line.strip(), arguments[1], arguments[-1])), flush=True)
