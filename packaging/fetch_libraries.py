"""Installs the build's libraries from conda-forge in the given folder, with their licences in its notices/."""

import asyncio
import shutil
import sys
from pathlib import Path

import rattler

VERSIONS = {
    "cli11": "2.7.2",
    "fmt": "12.2.0",
    "lz4-c": "1.9.4",
    "lz4-c-static": "1.9.4",
    "nlohmann_json": "3.12.0",
    "tomlplusplus": "3.3.0",
    "zstd": "1.5.7",
    "zstd-static": "1.5.7",
}


async def fetch(prefix: Path) -> None:
    cache = prefix / "cache"
    records = await rattler.solve(
        ["conda-forge"],
        [f"{name} =={version}" for name, version in VERSIONS.items()],
        gateway=rattler.Gateway(cache),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    # The rest is conda's C++ runtime, and the user's compiler has its own.
    wanted = [record for record in records if record.name.normalized in VERSIONS]
    await rattler.install(wanted, prefix, cache_dir=cache, show_progress=False)
    for record in wanted:
        name = record.name.normalized
        licences = cache / f"{name}-{record.version}-{record.build}/info/licenses"
        shutil.copytree(licences, prefix / "notices" / name.replace("-static", ""), dirs_exist_ok=True)


if __name__ == "__main__":
    asyncio.run(fetch(Path(sys.argv[1])))
