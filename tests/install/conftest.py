import os
import shutil

import pytest
import tomllib

from tests.toolchain import ROOT, run


@pytest.fixture(scope="session")
def stranger():
    """The environment less all that points into this checkout. Registry settings stay."""
    ours = ("FERRULE_", "PYTHON", "ORT_", "LD_", "MAKE", "MFLAGS", "VIRTUAL_ENV", "CARGO_TARGET_DIR")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)}


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The URL of a git repository with what this checkout would commit."""
    folder = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "Snapshot"]):
        run("git", *step, cwd=folder)
    return folder.as_uri()


@pytest.fixture(scope="session")
def quick_cargo(tmp_path_factory):
    """A folder in which Cargo reuses this checkout's compiled dependencies, and does not optimise our crates.

    They are copied, because in a shared folder Cargo would take another checkout's crates for this one's.
    """
    folder = tmp_path_factory.mktemp("cargo")
    built = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"
    (folder / "target/release").mkdir(parents=True)
    for name in (".fingerprint", "build", "deps"):
        if (built / name).exists():
            run("cp", "-a", "--reflink=auto", built / name, folder / "target/release")
    (folder / ".cargo").mkdir()
    # A project that depends on Ferrule would not get its profiles, and so would compile many crates again.
    profiles = tomllib.loads((ROOT / "Cargo.toml").read_text())["profile"]["release"]["package"]
    profiles |= {f"ferrule-{crate}": {"opt-level": 0} for crate in ("core", "resize", "capi", "cli")}
    lines = (f"{crate}.opt-level = {profile['opt-level']}\n" for crate, profile in profiles.items())
    (folder / ".cargo/config.toml").write_text("[profile.release.package]\n" + "".join(lines))
    yield folder
    shutil.rmtree(folder)
