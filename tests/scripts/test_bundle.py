"""Edits to a copy of the checkout, and the parts of the embedded site that each makes stale."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMPILED = {"lessons", "viewer", "worker"}


@pytest.fixture
def copy(tmp_path):
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines():
        if (ROOT / name).is_file():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / name)
    return tmp_path


def bundle(copy, *arguments):
    command = [sys.executable, copy / "scripts/bundle", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def stale(copy):
    done = bundle(copy, "--check")
    parts = set(re.findall(r"(?m)^(\w+) is stale", done.stdout))
    assert done.returncode == bool(parts) == (".ci/run bundle" in done.stderr), done.stderr
    return parts


def append(copy, pattern, text="\nconst EDITED: u8 = 1;\n"):
    files = list(copy.glob(pattern))
    assert files, pattern
    for file in files:
        file.write_text(file.read_text() + text)


def replace(file, pattern, replacement):
    text, count = re.subn(pattern, replacement, file.read_text())
    assert count, pattern
    file.write_text(text)


def relock(copy):
    subprocess.run(["cargo", "update", "--quiet", "--workspace", "--offline"], cwd=copy, check=True)


def test_native_code_and_tests_are_no_part_of_the_site(copy):
    for pattern in ["trainer/**/*.rs", "kernels/src/gpu/**/*.rs", "tests/*.rs", "**/*tests.rs"]:
        append(copy, pattern)
    append(copy, "shared/src/**/*.rs", "\n#[cfg(test)]\nmod more {\n    fn check() {}\n}\n")
    assert stale(copy) == set()


def test_nor_are_the_trainers_dependencies_and_the_native_profile(copy):
    lock = (copy / "Cargo.lock").read_text()
    replace(copy / "trainer/Cargo.toml", r"(?m)^clap_complete\b.*\n", "")
    relock(copy)
    assert (copy / "Cargo.lock").read_text() != lock
    native = r"\g<0>burn-flex.codegen-units = 7\n"
    replace(copy / "Cargo.toml", r"\[profile.release.package\]\n", native)
    assert stale(copy) == set()


@pytest.mark.parametrize(
    ("pattern", "parts"),
    [
        ("kernels/src/cpu/**/*.rs", {"worker"}),
        ("web/src/bin/site/main.rs", {"lessons"}),
        ("web/src/bin/viewer/main.rs", {"viewer"}),
        ("web/style/lessons.css", {"static"}),
        ("web/style/base.css", {"static", "viewer"}),
        ("shared/src/lib.rs", COMPILED),
    ],
)
def test_an_edit_touches_the_parts_that_are_built_from_it(copy, pattern, parts):
    append(copy, pattern)
    assert stale(copy) == parts


def test_so_does_an_inherited_setting_of_a_crate(copy):
    append(copy, "Cargo.toml", "\n[profile.wasm.package.leptos]\ncodegen-units = 7\n")
    assert stale(copy) == {"lessons", "viewer"}


def test_so_does_a_new_dependency(copy):
    subprocess.run(
        ["cargo", "new", "--quiet", "--lib", "--vcs=none", "extra"], cwd=copy, check=True
    )
    append(copy, "kernels/Cargo.toml", '\n[dependencies.extra]\npath = "../extra"\n')
    relock(copy)
    assert stale(copy) == COMPILED


def test_an_archive_that_its_record_does_not_describe_is_stale(copy):
    shutil.copy(copy / "trainer/site/static.tar.gz", copy / "trainer/site/worker.tar.gz")
    assert stale(copy) == {"worker"}


def test_only_an_archive_whose_files_change_is_written_again(copy):
    def written():
        before = {path.name: path.stat().st_mtime_ns for path in copy.glob("trainer/site/*")}
        assert bundle(copy).returncode == 0 and stale(copy) == set()
        after = {path.name: path.stat().st_mtime_ns for path in copy.glob("trainer/site/*")}
        return {name for name in after if after[name] != before[name]}

    assert stale(copy) == set()
    replace(copy / "index.html", "<link data-trunk ", "<link data-trunk  ")
    assert written() == {"static.inputs"}
    append(copy, "web/style/lessons.css", "p { color: red }")
    assert written() == {"static.inputs", "static.tar.gz"}
