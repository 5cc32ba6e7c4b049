"""An installed detshim, away from the checkout, and a job for it that runs on the fake driver."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import BUILD, ROOT

FAKES = BUILD / "tests/hooks/fakes"
STEPS = "call cuDevicePrimaryCtxRetain call cuLaunchKernel"
# It sets its own library path, since some launchers drop the environment.
JOB = f"env LD_LIBRARY_PATH={FAKES} {FAKES}/probe {STEPS}"
REDIRECTED = "redirected       1  tf.unsorted_segment"


def need(*programs):
    for program in programs:
        if not shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin"):
            raise unittest.SkipTest(f"no {program}")


class InstalledTest(unittest.TestCase):
    wrapper = ()

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(tempfile.mkdtemp(prefix="detshim-")).resolve()
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        cls.prefix = cls.folder / "moved"
        cls.env = {"PATH": f"{cls.prefix}/bin:{os.environ['PATH']}:/usr/sbin", "HOME": str(cls.folder)}
        cls.shell(f"cmake --install {BUILD} --prefix first && mv first moved")

    @classmethod
    def install_python_package(cls):
        """As the wheel lays it out. Returns the folder that holds it."""
        site = cls.prefix / "lib/python/site-packages"
        shutil.copytree(ROOT / "python/detshim", site / "detshim")
        (info := site / "detshim-0.dist-info").mkdir()
        (info / "METADATA").write_text("Name: detshim\nVersion: 0\n")
        (info / "RECORD").write_text("../../../bin/detshim,,\n")
        cls.env["PYTHONPATH"] = str(site)
        return site

    @classmethod
    def shell(cls, script, status=0):
        """Returns stdout and stderr together."""
        result = subprocess.run(
            [*cls.wrapper, "bash", "-c", f"cd {cls.folder}\n{script}"],
            env=cls.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
            check=False,
        )
        if status is not None and result.returncode != status:
            raise AssertionError(f"{script}\nended with {result.returncode}:\n{result.stdout[-3000:]}")
        return result.stdout
