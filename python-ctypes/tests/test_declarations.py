"""The package agrees with the header and with the core's tables."""

import ctypes
import os
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import ferrule
import pytest
from ferrule import _abi, _keywords
from ferrule._library import lib
from ferrule._option_types import type_of
from ferrule._read import fetch

from tests import target

from .support import script

PACKAGE = Path(__file__).parents[1]


@target.needs_linux_tools
def test_the_generated_declarations_are_current():
    generator = runpy.run_path(str(PACKAGE / "generate.py"))
    assert generator["TARGET"].read_text() == generator["generate"](), "run python-ctypes/generate.py"


@target.needs_linux_tools
def test_structs_are_laid_out_as_a_c_compiler_does(tmp_path):
    checks = []
    for name, struct in vars(_abi).items():
        if name.startswith("ferrule_") and issubclass(struct, ctypes.Structure):
            checks.append(f"sizeof({name}) == {ctypes.sizeof(struct)}")
            checks += [f"offsetof({name}, {f}) == {getattr(struct, f).offset}" for f, _ in struct._fields_]
    assert len(checks) > 30
    source = tmp_path / "layout.c"
    source.write_text("".join(f'_Static_assert({check}, "{check}");\n' for check in checks))
    subprocess.run(
        ["cc", "-fsyntax-only", "-include", PACKAGE.parent / "include/ferrule.h", source], check=True
    )


@pytest.mark.parametrize(
    ("scope", "keywords"),
    [
        ("session", _keywords.SessionOptions),
        ("run", _keywords.RunKeywords),
        ("process", _keywords.ProcessKeywords),
        ("image", _keywords.ImageKeywords),
        ("package", _keywords.PackageKeywords),
    ],
)
def test_every_option_has_a_typed_keyword(scope, keywords):
    rows = [row for row in fetch(lib.ferrule_option_table) if row[0] == scope]
    assert {key.partition(".")[0] for _, key, *_ in rows} == set(keywords.__annotations__)
    for _, key, kind, *_ in rows:
        if key == "image.<key>":
            assert type_of(scope, "image.mean") == type_of("image", "mean")
            continue
        annotation, found = keywords.__annotations__[key.partition(".")[0]], type_of(scope, key)
        assert found.is_list == (kind == "a list") and found.is_blob == (kind == "a blob"), key
        assert found.is_file == (kind == "a path or bytes"), key
        scalars = {"true or false": bool, "a number": float}
        assert found.is_list or found.scalar is (int if "an integer" in kind else scalars.get(kind, str)), key
        if "." in key:
            assert "Mapping" in str(annotation), key
        elif kind.startswith("one of "):
            assert list(annotation.__args__) == kind.removeprefix("one of ").split(", "), key


def test_every_status_has_an_exception_that_pickles():
    classes = [
        getattr(ferrule, name) for name in ferrule.__all__ if name.endswith("Error") and name != "Error"
    ]
    statuses = set(range(1, _abi.FERRULE_CLOSED + 1)) - {_abi.FERRULE_BAD_HANDLE}
    assert sorted(kind.status for kind in classes) == sorted(statuses)
    for kind in classes:
        copy = pickle.loads(pickle.dumps(kind("why")))
        assert isinstance(copy, ferrule.Error) and type(copy) is kind and str(copy) == "why"


def import_error(prelude="", **env):
    done = subprocess.run(
        [sys.executable, "-c", f"{prelude}\nimport ferrule"],
        env=os.environ | env,
        capture_output=True,
        text=True,
    )
    return done.stderr.splitlines()[-1]


def test_a_missing_library_is_named():
    message = import_error(FERRULE_LIBRARY="/nowhere/libferrule.so")
    assert message.startswith("ImportError") and str(Path("/nowhere/libferrule.so")) in message


@target.needs_linux_tools
def test_an_older_library_is_refused(tmp_path):
    (tmp_path / "old.c").write_text("unsigned ferrule_abi_version(void) { return 0; }")
    subprocess.run(["cc", "-shared", "-o", tmp_path / "old.so", tmp_path / "old.c"], check=True)
    assert f"has ABI version 0, but this package needs {_abi.FERRULE_ABI_VERSION}" in import_error(
        FERRULE_LIBRARY=str(tmp_path / "old.so")
    )


def test_another_platform_is_named():
    prelude = "import platform as p, sys; p.system, p.machine, sys.version = lambda: 'AIX', lambda: 'ppc', ''"
    assert "this is AIX ppc" in import_error(prelude)


def test_an_ordinary_run_needs_only_numpy():
    script("""
        ferrule.Session(model("scale_2")).run({"x": ROW})
        assert ferrule.Session(model("identity_bfloat16")).inputs[0].type.startswith("bfloat16")
        others = {"ml_dtypes", "scipy", "onnxruntime", "onnxruntime_ep_openvino", "typing_extensions"}
        assert not others & set(sys.modules), others & set(sys.modules)
    """)
