"""Seeded random cases of PyTorch's ops. Prints each one's hashes, and its error against the CPU in float64, as JSON.

usage: torch_cases.py GROUP... [--no-reference] [--verdicts]
"""

import hashlib
import json
import sys
import time
from collections import Counter

import torch_assignment_cases
import torch_image_cases
import torch_sum_cases
from torch_inputs import DEVICE

GROUPS = vars(torch_assignment_cases) | vars(torch_image_cases) | vars(torch_sum_cases)


def launches_by_row():
    import detshim

    return Counter(
        {f"{'left' if row.can_differ else row.outcome}: {row.text}": row.times for row in detshim.report().rows}
    )


def outcome(dtype, run, inputs):
    before = launches_by_row() if "--verdicts" in sys.argv else None
    inputs = [x.to(dtype) if x.is_floating_point() else x for x in inputs]
    on_device = [x.to(DEVICE) for x in inputs]
    results = [run(*on_device).cpu().double() for _ in range(3)]
    found = {
        "dtype": str(dtype).removeprefix("torch."),
        "hashes": [hashlib.sha1(result.numpy().tobytes()).hexdigest() for result in results],
    }
    if before is not None:
        found["verdicts"] = list(launches_by_row() - before)
    if "--no-reference" not in sys.argv:
        reference = run(*(x.double() if x.is_floating_point() else x for x in inputs))
        found["error"] = float((results[0] - reference).norm() / reference.norm().clamp(min=1e-30))
    return found


if __name__ == "__main__":
    cases = ((group, *case) for group in sys.argv[1:] if not group.startswith("-") for case in GROUPS[group]())
    print(
        json.dumps(
            {
                f"{group}: {name} {dtype} {i}": outcome(dtype, *rest)
                for i, (group, name, dtype, *rest) in enumerate(cases)
            }
        )
    )
    # PyTorch can abort if it exits while its autograd thread still frees the last gradient.
    time.sleep(0.5)
