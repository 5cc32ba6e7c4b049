"""The benchmark's --variant: each process gets its settings, and each time lands in its column."""

import unittest

from harness import BUILD
from test_results import STAND_IN, module

MODELS = ("--part", "models", "--processes", "1")


def bench(*arguments):
    return module("run", BUILD, "--python", STAND_IN, *arguments)


class Variants(unittest.TestCase):
    def test_variants_add_a_table_and_leave_the_verdict_alone(self):
        variants = ("DETSHIM_MODE=off", "DETSHIM_DISABLE=cublas", "DETSHIM_MODE=audit DETSHIM_DISABLE=xla")
        plain, varied = bench(*MODELS), bench(*MODELS, *(f"--variant={each}" for each in variants))
        self.assertEqual(varied.returncode, 0, varied.stderr)
        self.assertIn("| model | 1000 (1000 to 1000) | 1020 (1020 to 1020) | 1.020 | 500 | 510 | 1.020 |", plain.stdout)
        self.assertIn("met     each model's step", plain.stdout)
        header = f"| wall time / baseline | {' | '.join(variants)} |\n|---|--:|--:|--:|\n"
        table = header + "| model | 1.100 | 1.200 | 1.300 |\n\n"
        self.assertIn(table, varied.stdout)
        self.assertEqual(varied.stdout.replace(table, ""), plain.stdout)

    def test_a_text_that_is_no_setting_is_refused(self):
        for text in ("", "off", "MODE=off", "DETSHIM_MODE=off cublas"):
            with self.subTest(text):
                result = bench(*MODELS, "--variant", text)
                self.assertEqual(result.returncode, 2)
                self.assertIn(f"'{text}' is not a list of settings", result.stderr)

    def test_a_part_without_models_is_refused(self):
        result = bench("--part", "ops", "--variant", "DETSHIM_MODE=off")
        self.assertEqual(result.returncode, 2)
        self.assertIn("--variant needs --part models", result.stderr)
