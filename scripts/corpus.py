"""Keep kernel_db/corpus: for each release, a scan of its flagged kernels with the remedy that each should get."""

import argparse
import json
import lzma
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
CORPUS = ROOT / "kernel_db/corpus"
ENDING = ".json.xz"
ARCHITECTURE = "90"
FIXED = ("redirect", "rewrite", "allowed")

Kernel = dict[str, Any]


class Release(NamedTuple):
    package: str
    version: str

    def __str__(self) -> str:
        return f"{self.package} {self.version}"

    def order(self) -> tuple[str, list[int]]:
        return self.package, [int(number) for number in re.findall(r"\d+", self.version)]

    def path(self, folder: Path) -> Path:
        return folder / f"{self.package}-{self.version}{ENDING}"

    def kernels(self, folder: Path = CORPUS) -> list[Kernel]:
        kernels: list[Kernel] = json.loads(lzma.decompress(self.path(folder).read_bytes()))["kernels"]
        return kernels


def releases_in(folder: Path = CORPUS) -> list[Release]:
    names = (path.name.removesuffix(ENDING) for path in folder.glob(f"*{ENDING}"))
    return sorted((Release(*name.rsplit("-", 1)) for name in names), key=Release.order)


def output_of(command: Path, *words: str) -> str:
    """With the built-in signatures alone, and no patcher to hide a kernel that has lost its signature."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("DETSHIM_")}
    variables["DETSHIM_DISABLE"] = "rewrite.patch"
    try:
        return subprocess.check_output([command.resolve(), *words], env=variables, text=True)
    except OSError as error:
        sys.exit(f"cannot run the command; build it, or name it with --command: {error}")
    except subprocess.CalledProcessError:
        sys.exit(f"detshim {words[0]} failed")


def add_command_option(parser: argparse.ArgumentParser) -> None:
    built = Path(os.environ.get("DETSHIM_BUILD", ROOT / "build"), "detshim")
    parser.add_argument("--command", type=Path, default=built, help="the detshim command (%(default)s)")


def as_scan(kernels: list[Kernel]) -> str:
    lines = ",\n".join(map(json.dumps, kernels))
    return f'{{"detshim_scan": 1, "architecture": {ARCHITECTURE}, "errors": [], "kernels": [\n{lines}\n]}}\n'


def output_for(kernels: list[Kernel], command: Path, *words: str) -> str:
    with tempfile.NamedTemporaryFile("w") as file:
        print(as_scan(kernels), file=file, flush=True)
        return output_of(command, *words, file.name)


def scan_wheel(wheel: Path, command: Path) -> tuple[Release, list[Kernel]]:
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as folder:
        found = (re.match(r"([^/-]+?)(?:_gpu)?-([^/]+)\.dist-info/", name) for name in archive.namelist())
        release = next((Release(*match.groups()) for match in found if match), None)
        if not release:
            raise zipfile.BadZipFile("it has no .dist-info folder")
        # A folder such as torchvision.libs holds copies of other packages' libraries.
        names = [name for name in archive.namelist() if re.search(r"\.so[.\d]*$", name) and ".libs/" not in name]
        # The metadata tells the scan which release this is, if all lies as pip would put it.
        for name in names + [name for name in archive.namelist() if name.endswith("-info/METADATA")]:
            entry = archive.getinfo(name)
            entry.filename = re.sub(r"^[^/]+\.data/\w+/", "", name)
            archive.extract(entry, folder)
        kernels = json.loads(output_of(command, "scan", "--json", "--arch", ARCHITECTURE, folder))["kernels"]
    flagged = (kernel for kernel in kernels if kernel["verdict"] != "clean" or kernel["signature"])
    return release, [{**kernel, "file": Path(kernel["file"]).name} for kernel in flagged]


def name_of(kernel: Kernel) -> str:
    """The name of an anonymous namespace has a hash of its file, and CUB's has its release."""
    return re.sub(
        r"\d+(_GLOBAL__N_\w*?_cu(_cc)?_[0-9a-f]{8}(_\d+(?=\d\d[a-zA-Z_]))?|CUB_\w+?_NS)", "", kernel["symbol"]
    )


def print_families(title: str, kernels: Iterable[Kernel]) -> None:
    counts = Counter((kernel["signature"] or kernel["family"], kernel["remedy"]) for kernel in kernels)
    print(f"{title}: {counts.total()}")
    for (subject, remedy), count in sorted(counts.items()):
        print(f"{count:7}  {remedy:10}  {subject}")


def print_changes(before: list[Kernel], now: list[Kernel]) -> None:
    known = {name_of(kernel): kernel for kernel in before}
    pairs = [(known[name_of(kernel)], kernel) for kernel in now if name_of(kernel) in known]
    print_families("New", (kernel for kernel in now if name_of(kernel) not in known))
    print_families("Same name, other layout", (new for old, new in pairs if old["parameters"] != new["parameters"]))
    print_families(
        "Same name and layout, other code",
        (new for old, new in pairs if old["parameters"] == new["parameters"] and old["code"] != new["code"]),
    )
    # A kernel whose template gained an argument has a new name, so whole families are compared.
    had_none = {kernel["family"] for kernel in before if kernel["remedy"] == "none"}
    were_fixed = {kernel["family"] for kernel in before if kernel["remedy"] in FIXED} - had_none
    fixed_names = {name for name, kernel in known.items() if kernel["remedy"] in FIXED}
    left = [kernel for kernel in now if kernel["remedy"] == "none"]
    print_families("Lost its remedy", (k for k in left if k["family"] in were_fixed or name_of(k) in fixed_names))


def store(release: Release, kernels: list[Kernel], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    release.path(folder).write_bytes(lzma.compress(as_scan(kernels).encode()))


def add(wheel: Path, command: Path, folder: Path) -> None:
    try:
        release, kernels = scan_wheel(wheel, command)
    except (OSError, zipfile.BadZipFile) as error:
        sys.exit(f"{wheel} cannot be read as a wheel: {error}")
    if not kernels:
        sys.exit(f"{wheel} has no flagged kernel for sm_{ARCHITECTURE}; is it a build for CUDA?")
    earlier = [one for one in releases_in(folder) if one.package == release.package and one.order() < release.order()]
    print(f"{release}, against {earlier[-1] if earlier else 'nothing'}")
    print_changes(earlier[-1].kernels(folder) if earlier else [], kernels)
    print(f"\n{output_for(kernels, command, 'db', 'draft')}")
    store(release, kernels, folder)


def check(command: Path, folder: Path, accepts: bool) -> bool:
    is_current = True
    for release in releases_in(folder):
        expected = release.kernels(folder)
        found = json.loads(output_for(expected, command, "scan", "--json", "--arch", ARCHITECTURE))["kernels"]
        changes = Counter(
            f"{old['signature'] or old['family']}: {old['remedy']} is now {new['remedy']} ({new['signature']})"
            for old, new in zip(expected, found, strict=True)
            if old != new
        )
        for change, count in changes.items():
            print(f"{release}: {count} of {change}")
        if changes and accepts:
            store(release, found, folder)
        is_current &= not changes
    return is_current or accepts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_command_option(parser)
    parser.add_argument("--corpus", type=Path, default=CORPUS, help="the folder (%(default)s)")
    actions = parser.add_subparsers(dest="action", required=True)
    adding = actions.add_parser("add", help="record a wheel, and print how it differs from the release before")
    adding.add_argument("wheels", type=Path, nargs="+")
    actions.add_parser("check", help="fail if the signatures give a kernel another remedy than the recorded one")
    actions.add_parser("accept", help="record the remedies that the signatures now give")
    options = parser.parse_args()
    if options.action == "add":
        for wheel in options.wheels:
            add(wheel, options.command, options.corpus)
    elif not releases_in(options.corpus):
        sys.exit(f"{options.corpus} holds no release")
    elif not check(options.command, options.corpus, options.action == "accept"):
        sys.exit("If that is meant, run scripts/corpus.py accept.")


if __name__ == "__main__":
    main()
