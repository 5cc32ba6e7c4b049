"""scripts/corpus.py, on wheels made of the examples."""

import lzma
import os
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("DETSHIM_BUILD", ROOT / "build"))
SUM = "_ZN10tensorflow27UnsortedSegmentCustomKernelIflNS_14AtomicSumOpGpuEEEvlllPKT0_PKT_PS5_"


def kernel(name, parameters, addend="0f3F800000"):
    """Its atomic's result is used, so the rewriter leaves it."""
    declared = ", ".join(f".param .u64 p{i}" for i in range(parameters))
    body = f"ld.param.u64 %a, [p0]; atom.global.add.f32 %f, [%a], {addend}; st.global.f32 [%a+4], %f; ret;"
    return f".visible .entry {name}({declared}) {{ .reg .b64 %a; .reg .f32 %f; {body} }}\n"


class Corpus(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def script(self, *words, status=0):
        options = ["--command", BUILD / "detshim", "--corpus", self.folder / "corpus"]
        command = [sys.executable, ROOT / "scripts/corpus.py", *options, *words]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stdout + result.stderr

    def add(self, version, *kernels):
        with zipfile.ZipFile(self.folder / "any.whl", "w") as wheel:
            wheel.writestr(f"acme-{version}.dist-info/METADATA", "")
            wheel.writestr("acme/libacme.so", ".version 8.0\n.target sm_90\n.address_size 64\n" + "".join(kernels))
        return self.script("add", self.folder / "any.whl")

    def test_a_new_release_is_compared_with_the_one_before(self):
        self.add("1.9.0", kernel(SUM, 6), kernel("changed", 1), kernel("kept", 1))
        text = self.add(
            "1.10.0", kernel(SUM, 7), kernel("changed", 1, "0f40000000"), kernel("kept", 1), kernel("fresh", 1)
        )
        self.assertIn("acme 1.10.0, against acme 1.9.0", text)
        self.assertRegex(text, r"New: 1\n.*fresh\n")
        self.assertRegex(text, r"other layout: 1\n.*tf.unsorted_segment.real\n")
        self.assertRegex(text, r"other code: 1\n.*changed\n")
        self.assertRegex(text, r"Lost its remedy: 1\n.*tf.unsorted_segment.real\n")
        self.assertIn('id = "draft.fresh"', text)

    def test_a_changed_remedy_fails_until_it_is_accepted(self):
        self.add("1.0.0", kernel(SUM, 6))
        self.script("check")
        (path,) = (self.folder / "corpus").iterdir()
        path.write_bytes(lzma.compress(lzma.decompress(path.read_bytes()).replace(b'"redirect"', b'"none"')))
        self.assertIn("none is now redirect", self.script("check", status=1))
        self.script("accept")
        self.script("check")

    def test_bad_input_is_named(self):
        self.assertIn("cannot be read as a wheel", self.script("add", __file__, status=1))
        self.assertIn("holds no release", self.script("check", status=1))


if __name__ == "__main__":
    unittest.main()
