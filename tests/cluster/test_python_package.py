"""The Python package and its Jupyter kernel, installed away from the checkout, on the fake driver."""

import json
import re
import sys
from html.parser import HTMLParser
from pathlib import Path

from installation import FAKES, InstalledTest

# launch(name, adds) runs a kernel of that name, which cannot be fixed if it adds.
GPU = """
import ctypes
def launch(name="plain", adds=False):
    driver = ctypes.CDLL("libcuda.so.1")
    handle = ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0)
    body = "atom.global.add.f32 %f1, [%rd1], %f2; st.global.f32 [%rd2], %f1;" * adds
    driver.cuModuleLoadData(ctypes.byref(handle), f".version 8.0\\n.entry {name}() {{ {body} ret; }}".encode())
    driver.cuModuleGetFunction(ctypes.byref(handle), handle, name.encode())
    driver.cuLaunchKernel(handle, 1, 1, 1, 1, 1, 1, 0, None, None, None)
"""
NOTEBOOK = """
import json, sys
from jupyter_client.manager import run_kernel
with run_kernel(kernel_name="detshim") as kernel:
    cells = []
    for code in sys.argv[1:]:
        cells.append(messages := [])
        kernel.execute_interactive(code, output_hook=lambda one: messages.append(one["content"]), timeout=60)
print(json.dumps(cells))
"""


class WithPackage(InstalledTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        site = cls.install_python_package()
        (site / "gpu.py").write_text(GPU)
        cls.env |= {"LD_LIBRARY_PATH": str(FAKES), "FAKE_QUIET": "1", "DETSHIM_CACHE": "off"}
        cls.env["PYTHON"] = sys.executable

    def script(self, text, command="$PYTHON job.py", status=0):
        (self.folder / "job.py").write_text(f"import detshim, gpu, os, sys\n{text}")
        return self.shell(command, status)


class Enable(WithPackage):
    def test_it_is_silent_and_keeps_the_process_its_arguments_and_its_input(self):
        text = "detshim.enable(); print(detshim.is_active(), sys.argv[1:], input(), sys.flags.optimize, os.getpid())"
        (self.folder / "app").mkdir(exist_ok=True)
        for start in ("job.py", "./job.py", "-m job", "-mjob", "-m app.empty", '-c "$(cat job.py)"', "app"):
            package = "cp job.py app/__main__.py; cp job.py app/__init__.py; touch app/empty.py"
            command = f"{package}; echo $$; exec $PYTHON -O {start} '' 'a b' <<<typed"
            process, answer = self.script(text, command).splitlines()
            self.assertEqual(answer, f"True ['', 'a b'] typed 1 {process}")

    def test_keywords_are_the_commands_options(self):
        options = re.findall(r"--(\w+).*?\(DETSHIM_", self.shell("detshim run --help").partition("exit")[2], re.DOTALL)
        text = "import inspect; print(*inspect.signature(detshim.enable).parameters)"
        self.assertEqual(self.script(text).split(), options)
        text = (
            "import pathlib; detshim.enable(mode='strict', report=pathlib.Path('a b.json'), verify=True, scratch=0,"
            "disable=['xla', 'nccl']); print({k[8:]: v for k, v in sorted(os.environ.items()) if 'DETSHIM_' in k})"
        )
        expected = {"CACHE": "off", "DISABLE": "xla,nccl", "MODE": "strict", "REPORT": f"{self.folder}/a b.json"}
        self.assertEqual(self.script(text), f"{expected | {'SCRATCH': '0', 'VERIFY': 'True'}}\n")

    def test_it_does_nothing_where_detshim_is_loaded(self):
        text = "print('once'); detshim.enable(mode='strict'); print(detshim.is_active())"
        for mode, is_active in (("fix", True), ("audit", False), ("off", False)):
            command = f"$PYTHON -m detshim run --mode {mode} -- $PYTHON job.py"
            self.assertEqual(self.script(text, command), f"once\n{is_active}\n")

    def test_it_mends_a_mistyped_preload(self):
        text = "detshim.enable(); print(detshim.is_active())"
        self.assertTrue(self.script(text, "LD_PRELOAD=/no/libdetshim.so $PYTHON job.py").endswith("True\n"))

    def test_spawned_workers_have_it(self):
        text = (
            "detshim.enable(); import multiprocessing as mp\n"
            "if __name__ == '__main__':\n"
            "  with mp.get_context('spawn').Pool(1) as pool: print(pool.apply(detshim.is_active))"
        )
        self.assertEqual(self.script(text), "True\n")

    def test_it_never_pretends(self):
        worker = (
            "import multiprocessing as mp\n"
            "if __name__ == '__main__':\n  with mp.get_context('{}').Pool(1) as pool: pool.apply(detshim.enable)"
        )
        for text, command, error in (
            ("detshim.enable(mode='fast')", "$PYTHON job.py", "not one of"),
            ("detshim.enable(lock='none.lock')", "$PYTHON job.py", "none.lock cannot be read"),
            ("detshim.enable()", "$PYTHON < job.py", "piped in"),
            ("detshim.enable()", "$PYTHON <(cat job.py)", "piped in"),
            ("sys.ps1 = ''; detshim.enable()", "$PYTHON job.py", "interactive"),
            ("os.chdir('/'); detshim.enable()", "$PYTHON job.py", "changed folder"),
            ("os.chdir('/'); detshim.enable()", "$PYTHON -m job", "changed folder"),
            ("import threading; threading.Timer(1, int).start(); detshim.enable()", "$PYTHON job.py", "other threads"),
            (worker.format("spawn"), "$PYTHON job.py", "a worker"),
            (worker.format("fork"), "$PYTHON job.py", "a worker"),
        ):
            with self.subTest(text, command=command):
                self.assertRegex(self.script(text, command, 1), f"Error: .*{error}")

    def test_a_library_that_does_not_load_is_an_error_and_no_loop(self):
        command = (
            "cp -r moved broken; echo >broken/lib/libdetshim.so; PYTHONPATH=${PYTHONPATH/moved/broken} $PYTHON job.py"
        )
        self.assertIn("did not load", self.script("detshim.enable()", command, 1))


class Verdict(WithPackage):
    def test_it_follows_the_launches(self):
        text = (
            "detshim.enable(log='quiet')\n"
            "for step in (int, gpu.launch, lambda: gpu.launch('racing', True)):\n"
            "  step(); print(bool(detshim.report()), [row[:2] for row in detshim.report().rows])\n"
            "  try: detshim.assert_deterministic()\n"
            "  except AssertionError as error: print(str(error).splitlines()[-1])"
        )
        self.assertEqual(
            self.script(text).splitlines(),
            [
                "False []",
                "no kernel launch was seen, so nothing was checked",
                "True [('clean', 1)]",
                "False [('clean', 1), ('NOT FIXED', 1)]",
                "runs can differ",
            ],
        )

    def test_it_prints_as_the_summary_does(self):
        lines = self.script("detshim.enable(); gpu.launch(); print(detshim.report(), flush=True)").splitlines()
        self.assertEqual([f"detshim: {line}" for line in lines[:3]], lines[3:])

    def test_without_detshim_nothing_passes(self):
        for start in ("", "detshim.enable(mode='off');"):
            output = self.script(f"{start} gpu.launch(); detshim.assert_deterministic()".strip(), status=1)
            self.assertIn("NotDeterministicError: detshim is off", output)

    def table_with(self, name):
        text = f"r = detshim.Report(False, {name!r}, (detshim.Row('NOT FIXED', 2, {name!r}, True),), {name!r}, [])"
        return self.script(f"{text}; print(r._repr_html_(), end='')")

    def test_names_stay_text_in_the_table(self):
        name = "<img src=x onerror=alert(1)> $x$ void f" + "<a&b>" * 20
        html = self.table_with(name)
        self.assertRegex(html, '^<div class="tex2jax_ignore mathjax_ignore">.*</div>$')
        texts = []
        parser = HTMLParser()
        parser.handle_data = texts.append
        parser.feed(html)
        self.assertEqual("".join(texts), f"detshim: {name}NOT FIXED2{name}{name}")

    def test_a_long_name_can_break_without_css(self):
        table = re.search("<table>.*</table>", self.table_with("k" * 100))[0]
        self.assertEqual([len(part) for part in re.findall("k+", table)], [30, 30, 30, 10])


class Notebook(WithPackage):
    def setUp(self):
        # Debian's package is for its own interpreter.
        pythons = (sys.executable, "/usr/bin/python3")
        self.python = next(
            (one for one in pythons if "No module" not in self.shell(f"{one} -c 'import ipykernel'", None)), None
        )
        if not self.python:
            self.skipTest("no ipykernel")

    def test_a_kernel_that_is_not_fixed_shows_once_in_its_cell(self):
        self.shell(f"{self.python} -m detshim.notebook --report 'cost $HOME.json'")
        Path(self.folder, "notebook.py").write_text(NOTEBOOK)
        racing = 'gpu.launch("racing", True)'
        first = "import detshim, gpu; detshim.enable(); gpu.launch(); print(detshim.report(), detshim.report().verdict)"
        cells = [first, racing, racing, "detshim.report()"]
        words = " ".join(f"'{cell}'" for cell in cells)
        outputs = json.loads(self.shell(f"{self.python} notebook.py {words} 2>log").splitlines()[-1])
        streams = ["".join(message.get("text", "") for message in cell) for cell in outputs]
        self.assertEqual([text.count("not fixed: racing") for text in streams], [0, 1, 0, 0])
        self.assertEqual(
            len(re.findall(r"put the cells in job.py and run: detshim check .*?-- python job.py", streams[0])), 2
        )
        (table,) = (message["data"]["text/html"] for message in outputs[3] if "data" in message)
        self.assertRegex(table, "<strong>NOT FIXED</strong>.*<strong>runs can differ</strong>")
        self.assertTrue((self.folder / "cost $HOME.json").exists())

    def test_a_bad_option_installs_nothing(self):
        for options, error in (("--mode fast", "not one of"), ("--name 'a b'", "Invalid kernel name")):
            self.assertIn(error, self.shell(f"{self.python} -m detshim.notebook --prefix there {options}", 1))
        self.assertEqual(list((self.folder / "there").rglob("kernel.json")), [])
