"""Installs a Jupyter kernel that runs under detshim. It takes the options of `detshim run` too."""

from __future__ import annotations

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from detshim._command import environment_under, path_of_command
from detshim._library import Error, ask, is_loaded


def load_ipython_extension(shell: Any) -> None:
    """Shows each warning in the cell that caused it. The library's stderr can reach another cell, or none."""

    def show_warnings(_: object = None) -> None:
        sys.stderr.write(ask("warnings"))

    if not is_loaded():
        raise Error("this kernel runs without detshim; install one with: python -m detshim.notebook")
    show_warnings()
    shell.events.register("post_run_cell", show_warnings)


def install(name: str, display_name: str, prefix: str | None, options: list[str]) -> str:
    from ipykernel.kernelspec import get_kernel_dict
    from jupyter_client.kernelspec import KernelSpecManager

    spec = get_kernel_dict(extra_arguments=[f"--ext={__spec__.name}"])
    spec["argv"] = [path_of_command(), "run", "--", *spec["argv"]]
    spec["display_name"] = display_name
    # Jupyter would put variables in for dollars.
    settings = {key: value for key, value in environment_under(options).items() if key.startswith("DETSHIM_")}
    spec["env"] = {key: value.replace("$", "$$") for key, value in settings.items()}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        Path(folder, "kernel.json").write_text(json.dumps(spec, indent=1))
        return str(KernelSpecManager().install_kernel_spec(folder, name, user=not prefix, prefix=prefix))


def main() -> None:
    parser = argparse.ArgumentParser("python -m detshim.notebook", description=__doc__, allow_abbrev=False)
    parser.add_argument("--name", default="detshim", help="the kernel's folder (%(default)s)")
    parser.add_argument("--display-name", default="Python (detshim)", help="what Jupyter shows (%(default)s)")
    parser.add_argument("--prefix", help="install it under this prefix, and not for this user")
    known, options = parser.parse_known_args()
    if options[:1] and not options[0].startswith("-"):
        parser.error(f"unexpected word: {options[0]}")
    try:
        folder = install(known.name, known.display_name, known.prefix, options)
    except ImportError as error:
        sys.exit(f"detshim: error: {error}; install it with: {sys.executable} -m pip install ipykernel")
    except (Error, OSError, ValueError) as error:
        sys.exit(f"detshim: error: {error}")
    print(f"Installed {folder}. In Jupyter, choose the kernel '{known.display_name}'.")


if __name__ == "__main__":
    main()
