"""Writes ferrule/_abi.py, the ctypes form of include/ferrule.h. Run it after the header changes."""

import re
from pathlib import Path

from pycparser import c_ast, c_parser

HERE = Path(__file__).resolve().parent
HEADER = HERE.parent / "include" / "ferrule.h"
TARGET = HERE / "ferrule" / "_abi.py"
INTEGERS = {f"{name}_t": f"c_{name}" for name in ("int32", "uint32", "int64", "uint64")} | {
    "size_t": "c_size_t"
}
PREAMBLE = '''\
"""The declarations of include/ferrule.h. Written by generate.py; do not edit."""
# fmt: off
# ruff: noqa

from ctypes import *
from typing import Any
'''


def parse(header: str) -> c_ast.FileAST:
    without_directives = re.sub(r"(?m)^#.*$", "", header)
    declarations = re.sub(r"(?s)/\*.*?\*/", "", without_directives)
    return c_parser.CParser().parse("".join(f"typedef int {name};" for name in INTEGERS) + declarations)


class Translator:
    def __init__(self) -> None:
        self.types = INTEGERS | {"double": "c_double", "char": "c_char", "void": "None"}
        self.lines: list[str] = []
        self.functions: list[str] = []

    def type_of(self, node: c_ast.Node) -> str:
        match node:
            case c_ast.IdentifierType():
                return self.types[node.names[0]]
            case c_ast.Struct():
                # A struct that the header only names is opaque, like void.
                return self.types.get(node.name, "None")
            case c_ast.ArrayDecl():
                return f"{self.type_of(node.type)} * {node.dim.value}"
            case c_ast.FuncDecl():
                parameters = [self.type_of(parameter) for parameter in node.args.params]
                return ", ".join([self.type_of(node.type), *(name for name in parameters if name != "None")])
            case c_ast.PtrDecl(type=c_ast.FuncDecl()):
                return f"CFUNCTYPE({self.type_of(node.type)})"
            case c_ast.PtrDecl():
                target = self.type_of(node.type)
                return {"None": "c_void_p", "c_char": "c_char_p"}.get(target, f"POINTER({target})")
            case _:
                return self.type_of(node.type)

    def declare(self, node: c_ast.Node) -> None:
        match node:
            case c_ast.Decl(type=c_ast.Enum(values=values)):
                self.lines += ["", *(f"{item.name} = {item.value.value}" for item in values.enumerators)]
                if values.enumerators[0].name == "FERRULE_FLOAT32":
                    entries = (f'    "{item.name}": {item.name},' for item in values.enumerators)
                    self.lines += ["DTYPES = {", *entries, "}"]
            case c_ast.Decl(type=c_ast.FuncDecl()):
                self.functions.append(f'    "{node.name}": ({self.type_of(node.type)},),')
            case c_ast.Typedef(type=c_ast.TypeDecl(type=c_ast.Struct(decls=[c_ast.Decl(name="id")]))):
                self.types[node.name] = "c_uint64"
            case c_ast.Typedef(type=c_ast.TypeDecl(type=c_ast.Struct(decls=fields))):
                self.types[node.name] = node.name
                self.lines += ["", f"class {node.name}(Structure):", "    _fields_ = ("]
                self.lines += [f'        ("{field.name}", {self.type_of(field)}),' for field in fields]
                self.lines.append("    )")
            case c_ast.Typedef(type=c_ast.PtrDecl()):
                self.types[node.name] = node.name
                self.lines += ["", f"{node.name} = {self.type_of(node.type)}"]
            case c_ast.Typedef() if node.name not in INTEGERS:
                self.types[node.name] = self.type_of(node.type)


def generate() -> str:
    translator = Translator()
    for node in parse(HEADER.read_text(encoding="utf-8")).ext:
        translator.declare(node)
    table = ["# The result, then the parameters.", "FUNCTIONS: dict[str, tuple[Any, ...]] = {"]
    return PREAMBLE + "\n".join([*translator.lines, "", *table, *translator.functions, "}", ""])


if __name__ == "__main__":
    TARGET.write_text(generate(), encoding="utf-8")
