"""A breach of each of the crates' rules, planted in a small workspace."""

import pytest


def package(name, dependency=None):
    needs = f'{dependency} = {{ path = "../{dependency}" }}' if dependency else ""
    return f'[package]\nname = "{name}"\nedition = "2024"\n[dependencies]\n{needs}'


WORKSPACE = {
    "Cargo.toml": '[workspace]\nmembers = ["results"]\nresolver = "3"',
    "results/Cargo.toml": package("flatlab-results", "between"),
    "results/src/lib.rs": '// unsafe, clap\nconst FLEXIBLE: &str = "wgpu";',
    "between/Cargo.toml": package("between"),
    "between/src/lib.rs": "",
    "kernels/src/lib.rs": "unsafe fn open() { Device::flex() }",
    "trainer/src/main.rs": "use clap::Parser;",
    "trainer/src/cli/train.rs": "#[derive(clap::Args)] struct Flags;",
}


def test_each_word_may_stand_in_its_own_place(check):
    done = check("check-crates", WORKSPACE)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("file", "code", "rule"),
    [
        ("shared/src/lib.rs", "fn f() { unsafe {} }", "has unsafe code"),
        ("shared/src/lib.rs", "fn f() { Device::flex() }", "names a backend"),
        ("trainer/src/cli/devices.rs", "use burn::tensor::WgpuBackend;", "names a backend"),
        ("trainer/src/run.rs", "#[derive(clap::Args)] struct Flags;", "names clap"),
    ],
)
def test_a_word_out_of_place_fails(check, file, code, rule):
    done = check("check-crates", WORKSPACE | {file: code})
    first = done.stdout.splitlines()[0]
    assert done.returncode == 1 and first.startswith(f"{file}:1:") and first.endswith(rule)


@pytest.mark.parametrize("name", ["burn-tensor", "clap", "wgpu"])
def test_results_may_not_depend_on_these_even_through_another_crate(check, name):
    planted = {
        "between/Cargo.toml": package("between", name),
        f"{name}/Cargo.toml": package(name),
        f"{name}/src/lib.rs": "",
    }
    done = check("check-crates", WORKSPACE | planted)
    assert done.returncode == 1 and f"depends on {name}," in done.stdout
