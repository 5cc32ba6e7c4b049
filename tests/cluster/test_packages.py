"""Each way of installing gives a detshim that works from where it was put.

scripts/release.sh sets PACKAGES to the folder of those it built, and TOOLCHAIN to what built them.
"""

import os
import re
import sys
import unittest
from pathlib import Path

from harness import BUILD, ROOT
from installation import FAKES, JOB, REDIRECTED, STEPS, InstalledTest, need

COMMANDS = [
    "run",
    "env",
    "check",
    "hunt",
    "tune",
    "doctor",
    "scan",
    "report",
    "db list",
    "db explain",
    "db check",
    "db draft",
]


class Packages(InstalledTest):
    def package(self, pattern, generator=None):
        if "PACKAGES" in os.environ:
            return next(Path(os.environ["PACKAGES"]).glob(pattern))
        if not generator:
            self.skipTest("it takes a build of its own: run scripts/release.sh")
        self.shell(f"cpack --config {BUILD}/CPackConfig.cmake -G {generator} -B packages")
        return next((self.folder / "packages").glob(pattern))

    def check(self, prefix):
        self.assertIn(REDIRECTED, self.shell(f"{prefix}/bin/detshim run --mode strict -- {JOB}"))
        doctor = self.shell(f"LD_LIBRARY_PATH={FAKES} FAKE_REGISTERS=64 FAKE_TRIALS=1000 {prefix}/bin/detshim doctor")
        self.assertIn(f"library: {self.folder}/{prefix}/lib/libdetshim.so", doctor)
        self.assertNotRegex(self.shell(f"objdump -p {prefix}/bin/detshim {prefix}/lib/libdetshim.so"), "R(UN)?PATH")
        self.assertIn(REDIRECTED, self.shell(f'eval "$({prefix}/share/detshim/slurm/task-prolog.sh)"; {JOB}'))
        notices = " ".join(path.name for path in (self.folder / prefix / "share/doc/detshim/notices").iterdir())
        for library in ("cli11", "fmt", "lz4", "nlohmann", "tomlplusplus", "zstd"):
            self.assertIn(library, notices)

    def unpack_tarball(self):
        self.shell(f"mkdir -p tarball && tar -xf {self.package('*.tar.gz', 'TGZ')} -C tarball --strip-components=1")

    def test_a_moved_installation(self):
        self.check("moved")

    def test_the_tarball(self):
        self.unpack_tarball()
        self.check("tarball")

    def test_the_deb(self):
        need("dpkg-deb")
        deb = self.package("*.deb", "DEB")
        self.assertRegex(self.shell(f"dpkg-deb --field {deb} Depends"), r"libc6 \(>= 2\.\d+\)")
        self.shell(f"dpkg-deb --extract {deb} root")
        self.check("root/usr")

    def test_the_wheel(self):
        self.shell(f"{sys.executable} -m venv venv && venv/bin/pip install --no-index {self.package('*.whl')}")
        self.check("venv")
        script = "import detshim; detshim.enable(); print(detshim.is_active())"
        self.assertEqual(self.shell(f"venv/bin/python -c '{script}'"), "True\n")
        self.shell("venv/bin/pip uninstall --yes detshim && ! find venv -type f | grep detshim")

    @unittest.skipUnless("TOOLCHAIN" in os.environ, "run scripts/release.sh")
    def test_the_release_runs_on_glibc_2_28(self):
        self.unpack_tarball()
        wanted = self.shell("objdump -p tarball/bin/detshim tarball/lib/libdetshim.so")
        self.assertLessEqual(max(map(int, re.findall(r"GLIBC_2\.(\d+)", wanted))), 28)
        tools = os.environ["TOOLCHAIN"]
        old = f"{tools}/x86_64-conda-linux-gnu/sysroot/lib64"
        loader = f"{old}/ld-linux-x86-64.so.2 --library-path {old}:$PWD"
        self.assertIn("2.28", self.shell(f"{loader} {old}/libc.so.6"))
        includes = f"-I{ROOT} -I{tools}/targets/x86_64-linux/include"
        compiler = f"{tools}/bin/x86_64-conda-linux-gnu-c++ -std=c++20 -pthread {includes}"
        hooks = ROOT / "tests/hooks"
        self.shell(
            f"{compiler} {hooks}/probe.cpp -ldl -o probe && {compiler} {hooks}/fake_driver.cpp "
            f"{hooks}/fake_graphs.cpp -ldl -shared -fPIC "
            f"-Wl,-Bsymbolic,-soname=libcuda.so.1,--version-script={hooks}/fake_driver.map -o libcuda.so.1"
        )
        # Only the probe needs the toolchain's C++ runtime.
        probe = f"{loader}:{tools}/lib ./probe {STEPS}"
        self.assertIn(REDIRECTED, self.shell(f"LD_PRELOAD=$PWD/tarball/lib/libdetshim.so {probe}"))
        self.assertIn("tf.bias_grad", self.shell(f"{loader} tarball/bin/detshim db list"))


class Libraries(InstalledTest):
    def test_a_failed_fetch_names_its_cause_and_the_way_round(self):
        need("ninja")
        (self.folder / "rattler.py").write_text("raise SystemExit('no network')")
        (self.folder / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.22)\nproject(libraries NONE)\n"
            f"set(PROJECT_SOURCE_DIR {ROOT})\ninclude({ROOT}/cmake/Dependencies.cmake)\n"
        )
        output = self.shell("PYTHONPATH=$PWD cmake -G Ninja -B build -DDETSHIM_FETCH=ON", 1)
        self.assertRegex(output, "(?s)no network.*could not be fetched.*DETSHIM_FETCH=OFF")


class Shell(InstalledTest):
    def test_env_exports_what_run_would_set(self):
        options = '--mode audit --report "it\'s \\$x.json"'
        show = "printenv LD_PRELOAD DETSHIM_MODE DETSHIM_REPORT"
        start = "mkdir -p 50% && cd 50% && export LD_PRELOAD=libm.so.6\n"
        expected = f"libm.so.6:{self.prefix}/lib/libdetshim.so\naudit\n{self.folder}/50%%/it's $x.json\n"
        self.assertEqual(self.shell(f"{start}detshim run {options} -- {show}"), expected)
        self.assertEqual(self.shell(start + f'eval "$(detshim env {options})"; ' * 2 + show), expected)
        self.assertNotIn("export", self.shell("detshim env --mode fast", 125))

    def test_in_a_prolog_only_the_operators_mistakes_are_errors(self):
        self.assertIn("LD_PRELOAD", self.shell("DETSHIM_MODE=fast detshim env --task-prolog"))
        self.assertIn("not one of", self.shell("DETSHIM_MODE=fix detshim env --task-prolog --mode fast", 125))
        self.assertNotIn("export", self.shell("detshim env --task-prolog --report $'a\\nb'", 125))

    def test_the_module_file_loads_and_unloads(self):
        need("modulecmd")
        self.shell("mkdir -p site/detshim && ln -sf $PWD/moved/share/modulefiles/detshim/* site/detshim")
        for modules in ["moved/share/modulefiles", "site"]:
            start = f'export MODULEPATH=$PWD/{modules} PATH=${{PATH#*:}}; eval "$(modulecmd bash load detshim)"\n'
            self.assertIn(REDIRECTED, self.shell(f"{start}{JOB} && detshim --version"))
            self.assertNotIn("detshim:", self.shell(f'{start}eval "$(modulecmd bash unload detshim)"; {JOB}'))

    def test_the_man_page_has_every_command_option_and_variable(self):
        need("man")
        page = self.shell("MANWIDTH=200 LC_ALL=C man --warnings detshim")
        self.assertNotIn("warning", page)
        helps = self.shell("; ".join(f"detshim {command} --help" for command in ["", *COMMANDS]))
        for word in [*COMMANDS, *re.findall(r"--[a-z][a-z-]+|DETSHIM_[A-Z]+", helps)]:
            self.assertIn(word, page)

    def complete(self, line):
        words = " ".join(f"'{word}'" for word in line.split(" "))
        return self.shell(
            f"source moved/share/bash-completion/completions/detshim; COMP_WORDS=({words})\n"
            f"COMP_CWORD={line.count(' ')} _detshim; echo ${{COMPREPLY[*]}}"
        ).split()

    def test_completion(self):
        self.assertCountEqual(self.complete("detshim "), {command.split()[0] for command in COMMANDS})
        self.assertEqual(self.complete("detshim db d"), ["draft"])
        self.assertEqual(self.complete("detshim run --verify --m"), ["--mode"])
        self.assertEqual(self.complete("detshim env --mode s"), ["strict"])
        self.assertEqual(self.complete("detshim hunt --xla "), ["flag", "rewrite"])
        self.assertEqual(self.complete("detshim run -- ls --m"), [])
