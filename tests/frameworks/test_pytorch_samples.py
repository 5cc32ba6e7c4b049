"""The ops of PyTorch's own database whose results under detshim can differ from baseline's. Float64 is the judge."""

import math
import pickle
import tempfile
import unittest
from collections import Counter, defaultdict
from pathlib import Path

from harness import PRELOAD, TOLERANCE, require, run_all, summary

JOB = "tests/frameworks/torch_samples.py"
ROUNDING = {**TOLERANCE, "complex64": TOLERANCE["float32"], "complex128": TOLERANCE["float64"]}
# meshgrid's samples come in the order of a set of strings, which these two seeds make differ.
SAME_ORDER, OTHER_ORDER = {"PYTHONHASHSEED": "0"}, {"PYTHONHASHSEED": "4"}
SETTINGS = {
    "baseline": SAME_ORDER,
    "detshim": {**SAME_ORDER, **PRELOAD},
    "baseline's backend": {**SAME_ORDER, **PRELOAD, "DETSHIM_DISABLE": "torch.attention.choice"},
    "baseline again": SAME_ORDER,
    "other hash seed": OTHER_ORDER,
}


def distance(values, reference):
    """Relative, in the 2-norm. A NaN is infinitely far."""
    found = math.dist(values, reference) / (math.hypot(*reference) or 1)
    return math.inf if math.isnan(found) else found


def error(case, part):
    return distance(case["found"][part], case["reference"][part])


def differences(report, baseline):
    """The samples and parts that are more than rounding from baseline's."""
    found = {
        (key, part): distance(report[key]["found"][part], values)
        if report[key]["shapes"] == case["shapes"]
        else math.inf
        for key, case in baseline.items()
        for part, values in case["found"].items()
    }
    return {(key, part): apart for (key, part), apart in found.items() if apart > ROUNDING[key[1]]}


def print_worst_errors(fixed, baseline):
    errors = defaultdict(list)
    for key, case in baseline.items():
        for part in case["reference"] or ():
            errors[*key[:2], part].append((error(case, part), error(fixed[key], part)))
    print("\nworst error against float64: baseline, detshim; and in how many samples each is nearer")
    for name, pairs in errors.items():
        worst = " ".join(f"{max(side):8.1e}" for side in zip(*pairs, strict=True))
        nearer = f"{sum(a < b for a, b in pairs):3} {sum(b < a for a, b in pairs):3} of {len(pairs)}"
        print(f"  {' '.join(name).removeprefix('nn.functional.'):58} {worst}  {nearer}")


def print_differences(reports):
    baseline, fixed = reports["baseline"], reports["detshim"]
    for name, report in reports.items():
        if report is not baseline:
            samples = {key for key, _ in differences(report, baseline)}
            print(f"\nsamples that differ from baseline's, {name}: {len(samples)} of {len(baseline)}")
            for (op, dtype), count in sorted(Counter(key[:2] for key in samples).items()):
                print(f"  {op} {dtype}: {count}")
    print("\nthe sample of each op and type in which detshim differs most")
    by_distance = sorted(differences(fixed, baseline).items(), key=lambda item: item[1])
    for key, part, apart in {key[:2]: (key, part, apart) for (key, part), apart in by_distance}.values():
        sides = (baseline[key], fixed[key])
        told = [f"{side['node']} {error(side, part):.1e}" if side["reference"] else side["node"] for side in sides]
        print(f"  {key} {part}, {apart:.1e} apart: baseline {told[0]}, detshim {told[1]}\n    {baseline[key]['call']}")


class Samples(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        require("torch")
        with tempfile.TemporaryDirectory() as folder:
            paths = {name: Path(folder, str(number)) for number, name in enumerate(SETTINGS)}
            results = run_all([([JOB, paths[name]], env) for name, env in SETTINGS.items()])
            cls.reports = {name: pickle.loads(path.read_bytes()) for name, path in paths.items()}
        cls.baseline, cls.fixed, cls.summary = cls.reports["baseline"], cls.reports["detshim"], summary(results[1])
        print_worst_errors(cls.fixed, cls.baseline)
        print_differences(cls.reports)
        print(cls.summary)

    def test_both_sides_ran_the_same_samples(self):
        calls = [
            {key: (c["call"], c["inputs"], c["shapes"]) for key, c in side.items()}
            for side in (self.baseline, self.fixed)
        ]
        self.assertEqual(*calls)
        for op in ("grid_sample", "grid_sampler_2d", "attention", "meshgrid", "householder_product"):
            self.assertTrue(any(op in key[0] for key in self.baseline), op)
        self.assertRegex(self.summary, r"redirected +\d+ +torch.grid_sample_grad")

    def test_error_is_no_worse_than_baselines(self):
        for key, case in self.fixed.items():
            # This op magnifies rounding a hundredfold, so which side is nearer in one sample is luck.
            peers = [other for other in self.baseline if other[:2] == key[:2]] if "householder" in key[0] else [key]
            of_baseline = [self.reports[side][peer] for side in ("baseline", "baseline again") for peer in peers]
            for part in case["reference"] or ():
                with self.subTest(key, part=part, call=case["call"]):
                    worst = max(error(peer, part) for peer in of_baseline if part in peer["found"])
                    self.assertLessEqual(error(case, part), 1.5 * worst + ROUNDING[key[1]])

    def test_dropout_differs_only_through_the_choice_of_backend(self):
        """Each backend draws its own mask, so these have no reference."""
        dropping = {key: case for key, case in self.baseline.items() if not case["reference"]}
        self.assertTrue(dropping)
        self.assertEqual(differences(self.reports["baseline's backend"], dropping), {})
        same_backend = {key: case for key, case in dropping.items() if case["node"] == self.fixed[key]["node"]}
        self.assertEqual(differences(self.fixed, same_backend), {})
