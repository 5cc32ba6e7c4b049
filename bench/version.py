"""Prints the release of a package, or nothing if this interpreter lacks it."""

import sys
from importlib import import_module, metadata, util

if __name__ == "__main__" and util.find_spec(package := sys.argv[1]):
    try:
        print(metadata.version(package))  # An import would take seconds.
    except metadata.PackageNotFoundError:
        print(import_module(package).__version__)
