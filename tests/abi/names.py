"""Reads the public names of C++, Rust, the command, Spark and the Java adapters, for record.py."""

import ast
import re
from collections.abc import Iterator

from cxxheaderparser.simple import ClassScope, parse_string
from cxxheaderparser.types import Function

from tests.toolchain import ROOT, library, run

RUST_ITEM = r"(?ms)^(impl|pub struct|pub enum)(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{$(.*?)^\}"


def _function_fact(owner: str, function: Function) -> str:
    types = ", ".join(part.type.format() + " = default" * bool(part.default) for part in function.parameters)
    result = f" gives {function.return_type.format()}" if function.return_type else ""
    return f"{owner}{function.name.format()}({types}){result}"


def _class_facts(owner: str, scope: ClassScope) -> Iterator[str]:
    name = owner + scope.class_decl.typename.segments[-1].format()
    yield name
    yield from (
        _function_fact(f"{name}::", item)
        for item in scope.methods
        if item.access == "public" and not item.deleted
    )
    yield from (
        f"{name}::{item.name} is {item.type.format()}" for item in scope.fields if item.access == "public"
    )
    for inner in scope.classes:
        if inner.class_decl.access == "public":
            yield from _class_facts(f"{name}::", inner)


def cpp_facts() -> Iterator[str]:
    for header in ROOT.glob("include/ferrule/*.hpp"):
        text = re.sub(r"(?m)^#(.*\\\n)*.*", "", header.read_text())
        scope = parse_string(text).namespace.namespaces["ferrule"]
        facts = [_function_fact("", function) for function in scope.functions]
        facts += [fact for item in scope.classes for fact in _class_facts("", item)]
        facts += [
            f"{item.typename.segments[-1].format()}::{value.name}"
            for item in scope.enums
            for value in item.values
        ]
        facts += [item.alias for item in scope.using_alias] + [item.name.format() for item in scope.variables]
        yield from (fact for fact in facts if "detail::" not in fact)


def rust_facts() -> Iterator[str]:
    """It relies on rustfmt's layout: an item starts a line, and its closing brace has a line to itself."""
    core = ROOT / "core/src"
    for module, exported in re.findall(r"(?m)^pub use (\w+)([^;]*);", (core / "lib.rs").read_text()):
        names = re.findall(r"(\w+)\b(?!::)", exported) or [module]
        yield from names
        code = "".join(
            path.read_text() for path in (*core.glob(f"{module}.rs"), *core.glob(f"{module}/**/*.rs"))
        )
        code = re.sub(r" *#\[doc\(hidden\)\]\n.*|//.*", "", code)
        for kind, name, body in re.findall(RUST_ITEM, code):
            member = (
                r"(?m)^    ([A-Z]\w*)"
                if kind == "pub enum"
                else r"(?m)^    pub (?:const |unsafe )*(?:fn )?(\w+)"
            )
            yield from (f"{name}::{found}" for found in re.findall(member, body) if name in names)


def command_facts() -> Iterator[str]:
    program = library().with_name("ferrule")
    for command in set(re.findall(r"(?m)^  (\w+)  ", run(program, "--help"))) - {"help"}:
        for flags in re.findall(r"(?m)^ {2,6}((?:-\w, )?--[\w-]+)", run(program, command, "--help")):
            yield from (f"{command} {flag}" for flag in flags.split(", "))


def _java_facts(pattern: str) -> Iterator[str]:
    """The public declarations of each public class, without the names of parameters."""
    for path in ROOT.glob(pattern):
        code = re.sub(r"(?s)/\*.*?\*/|@\w+ ", "", path.read_text())
        if not re.search(r"(?m)^public ", code):
            continue
        for declaration in re.findall(r"(?m)^(?:  )?public (?:synchronized )?([^{;=]*)", code):
            words = " ".join(declaration.split()).replace("( ", "(")
            yield f"{path.stem}: " + re.sub(r" [a-z]\w*(?=[,)])", "", words)


def adapter_facts() -> Iterator[str]:
    for adapter in ("langchain4j", "micrometer"):
        yield from _java_facts(f"jni/{adapter}/src/main/java/dev/ferrule/{adapter}/*.java")


def spark_facts() -> Iterator[str]:
    """It reads the source, so that it needs no Spark."""
    yield from _java_facts("jni/spark/src/main/java/dev/ferrule/spark/*.java")
    module = ast.parse((ROOT / "python-ctypes/ferrule/spark.py").read_text())
    for owner in module.body:
        if not isinstance(owner, ast.ClassDef) or owner.name.startswith("_"):
            continue
        for member in owner.body:
            if isinstance(member, ast.Assign):
                yield f"Python {owner.name}.{ast.unparse(member.targets[0])}"
            elif isinstance(member, ast.FunctionDef) and not member.name.startswith("_"):
                path = f"Python {owner.name}.{member.name}"
                yield path
                yield from (f"{path} has keyword-only {keyword.arg}" for keyword in member.args.kwonlyargs)
