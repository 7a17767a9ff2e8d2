"""Prints the licences of the Rust crates that Ferrule's libraries and programs are built from.

Usage: crate_notices.py RUST_TARGET
"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

SHIPPED = ("ferrule-capi", "ferrule-cli", "ferrule-jni", "ferrule-worker")


def linked_crates(target: str) -> list[dict[str, Any]]:
    command = ["cargo", "metadata", "--locked", "--format-version=1", f"--filter-platform={target}"]
    metadata = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    crates = {crate["id"]: crate for crate in metadata["packages"]}
    dependencies = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    reached = [id for id, crate in crates.items() if crate["name"] in SHIPPED]
    for id in reached:
        for dependency in dependencies[id]:
            is_linked = any(use["kind"] is None for use in dependency["dep_kinds"])
            if is_linked and dependency["pkg"] not in reached:
                reached.append(dependency["pkg"])
    return [crates[id] for id in sorted(reached) if crates[id]["source"]]


def main() -> None:
    users = defaultdict(list)
    for crate in linked_crates(sys.argv[1]):
        folder = Path(crate["manifest_path"]).parent
        paths = [path for path in sorted(folder.iterdir()) if path.is_file()]
        paths = [path for path in paths if path.name.upper().startswith(("LICEN", "COPYING", "NOTICE"))]
        texts = [path.read_bytes().strip() for path in paths] or [b"The crate holds no licence file."]
        for text in texts:
            users[text].append(f"{crate['name']} {crate['version']} ({crate['license']})")
    for text, names in users.items():
        sys.stdout.buffer.write(b"\n".join([b"=" * 80, *map(str.encode, names), b"", text, b"", b""]))


if __name__ == "__main__":
    main()
