"""The detshim command, which pip installed beside this package."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from importlib import metadata

from detshim._library import Error


def path_of_command() -> str:
    files = (file for package in metadata.distributions(name="detshim") for file in package.files or [])
    paths = (os.path.abspath(file.locate()) for file in files if file.parts[-2:] == ("bin", "detshim"))
    for path in filter(os.path.isfile, paths):
        return path
    raise Error("the detshim command was not installed with this package; install it with pip, and without --target")


def environment_under(options: Sequence[str]) -> dict[str, str]:
    """What `detshim run` would give a job. It checks the options, and makes their paths absolute."""
    result = subprocess.run([path_of_command(), "run", *options, "--", "/usr/bin/env", "-0"], capture_output=True)
    if result.returncode:
        raise Error(os.fsdecode(result.stderr).replace("detshim: error: ", "").strip())
    pairs = (os.fsdecode(entry).partition("=") for entry in result.stdout.split(b"\0")[:-1])
    return {name: value for name, _, value in pairs}
