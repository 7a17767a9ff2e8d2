"""Writes the test models into a folder."""

import argparse
import importlib
from pathlib import Path

from . import default_folder, ensure, minilm, module_names

parser = argparse.ArgumentParser(prog="python -m tests.models", description=__doc__)
parser.add_argument("folder", nargs="?", type=Path, default=default_folder())
parser.add_argument("--only", action="append", choices=module_names(), help="write this module's models only")
parser.add_argument("--minilm", action="store_true", help="also download MiniLM and link it under minilm/")
parser.add_argument("--list", action="store_true", help="describe the models instead")
arguments = parser.parse_args()

if arguments.list:
    for name in arguments.only or module_names():
        print(f"{name}: {importlib.import_module(f'{__package__}.{name}').__doc__}")
else:
    ensure(arguments.folder, arguments.only)
    if arguments.minilm:
        minilm.sentence_folder(arguments.folder)
