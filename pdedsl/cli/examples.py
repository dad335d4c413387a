"""`pdedsl examples`."""

import sys
from argparse import Namespace
from pathlib import Path

from pdedsl.diagnostics import SpecError, listing
from pdedsl.resources import bundled


def run(arguments: Namespace) -> int:
    paths = {path.stem: path for path in sorted(bundled("examples").glob("*.pde"))}
    if arguments.name is None:
        width = max(map(len, paths))
        for name, path in paths.items():
            comments = (line for line in path.read_text(encoding="utf-8").splitlines() if line.startswith("#"))
            print(f"{name:{width}}  {next(comments, '').lstrip('# ')}", flush=True)
        print("\nTo solve one: pdedsl examples NAME > NAME.pde, then pdedsl solve NAME.pde", file=sys.stderr)
    elif (chosen := (paths | {it.name: it for it in _data_files()}).get(arguments.name.removesuffix(".pde"))) is None:
        raise SpecError(f"there is no example `{arguments.name}`", f"use {listing(paths, 'or')}")
    else:
        sys.stdout.buffer.write(chosen.read_bytes())
        for name in _data_of(chosen):
            print(f"This spec reads {name}. To get it: pdedsl examples {name} > {name}", file=sys.stderr)
    return 0


def _data_of(example: Path) -> list[str]:
    text = example.read_text(encoding="utf-8") if example.suffix == ".pde" else ""
    return [path.name for path in _data_files() if f'"{path.name}"' in text]


def _data_files() -> list[Path]:
    return sorted(path for path in bundled("examples").iterdir() if path.suffix in (".csv", ".npy"))
