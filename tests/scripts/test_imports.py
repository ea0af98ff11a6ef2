"""Loops of each kind, planted in a small crate whose `a` imports its `b`."""

import pytest

CRATE = {
    "Cargo.toml": '[package]\nname = "planted"\nedition = "2024"',
    "src/lib.rs": "mod a; mod b; mod c;",
    "src/a.rs": "use crate::b::B;",
    "src/b.rs": "",
    "src/c/mod.rs": "pub mod x; pub mod y;",
    "src/c/x.rs": "",
    "src/c/y.rs": "",
}


def loops(done):
    assert done.stdout, done.stderr
    found = [line.split("among: ")[1] for line in done.stdout.splitlines() if "among: " in line]
    assert done.returncode == bool(found)
    return found


@pytest.mark.parametrize(
    "code",
    [
        "use crate::a::A;",
        "use crate::{c::{self, x::X}, a::{A as Other}};",
        "pub use super::a::*;",
        "use super::a;",
        "fn f() { crate::a::f() }",
        "fn f() -> Vec<super::a::A> { todo!() }",
        "fn f() { for _ in crate::a::ALL {} }",
        "fn f() { use crate::a::A; }",
        'fn f() { println!("{}", crate::a::A) }',
        "macro_rules! m { () => { $crate::a::f() } }",
        "macro_rules! m { () => { use $crate::{c, a::A}; } }",
        "use super::*; fn f() { a::f() }",
        "mod inner { use super::super::a::A; }",
        "#[cfg(not(test))] use crate::a::A;",
        '#[cfg(any(test, feature = "x"))] use crate::a::A;',
        "#[cfg(test)] fn t() {} use crate::a::A;",
    ],
)
def test_any_path_back_closes_a_loop(check, code):
    done = check("check-imports", CRATE | {"src/b.rs": f"\n{code}"})
    assert loops(done) == ["a, b"]
    assert "src/a.rs:1: use crate::b::B;" in done.stdout
    assert f"src/b.rs:2: {code}" in done.stdout


@pytest.mark.parametrize(
    "code",
    [
        "// use crate::a::A;\n/// [`crate::a::A`]\n/* crate::a::A */ fn f() {}",
        'const S: [&str; 2] = ["crate::a::A", r#"use crate::a::A;"#];',
        "#[cfg(test)] mod tests { use crate::a::A; }",
        "#[cfg(test)] mod tests;",
        '#[cfg(all(test, feature = "x"))]\n/// Why.\n#[inline] fn f() { crate::a::f() }',
        "#[test] fn t() { crate::a::f() }",
        "#![cfg(test)] use crate::a::A;",
        "use other::a::A; fn f() { ::a::f(); a::<u8>() }",
        "pub(super) struct B; pub(in crate::a) struct C;",
        "mod inner { use super::B; } use inner::C;",
    ],
)
def test_what_is_no_import_closes_none(check, code):
    assert loops(check("check-imports", CRATE | {"src/b.rs": code})) == []


MACRO = "use crate::b::B; #[macro_export] macro_rules! m { () => {} }"
PLANTED = {
    "round three": (
        {"src/b.rs": "use crate::c::C;", "src/c/mod.rs": "use crate::a::A;"},
        "a, b, c",
    ),
    "modules, though no files": (
        {"src/b.rs": "use crate::c::x::X;", "src/c/y.rs": "use crate::b::B;"},
        "b, c",
    ),
    "deeper siblings": (
        {"src/c/x.rs": "use super::y::Y;", "src/c/y.rs": "use crate::c; fn f() { c::x::f() }"},
        "c::x, c::y",
    ),
    "a re-export": (
        {"src/c/mod.rs": "mod x; pub use self::x::X;", "src/c/x.rs": "use super::C;"},
        "c's own file, c::x",
    ),
    "a child's path": (
        {"src/c/mod.rs": "mod x; fn f() { x::f() }", "src/c/x.rs": "use super::C;"},
        "c's own file, c::x",
    ),
    "inline siblings": (
        {"src/b.rs": "mod p { use super::q::Q; } mod q { use super::p::P; }"},
        "b::p, b::q",
    ),
    "an exported macro": ({"src/a.rs": MACRO, "src/b.rs": "use crate::m;"}, "a, b"),
    "a macro's path": ({"src/a.rs": MACRO, "src/b.rs": "crate::m!();"}, "a, b"),
    "a bare macro": ({"src/a.rs": MACRO, "src/b.rs": "fn f() { m!() }"}, "a, b"),
    "a stated file": (
        {"src/lib.rs": 'mod a; #[path = "z.rs"] mod b;', "src/z.rs": "use crate::a::A;"},
        "a, b",
    ),
    "a binary": (
        {"src/bin/p/main.rs": "mod q; use q::Q;", "src/bin/p/q.rs": "use crate::P;"},
        "q, the root's own file",
    ),
}


@pytest.mark.parametrize("kind", PLANTED)
def test_a_loop_is_named_by_its_parts(check, kind):
    files, parts = PLANTED[kind]
    assert loops(check("check-imports", CRATE | files)) == [parts]


def test_declaring_a_child_does_not_import_it(check):
    assert loops(check("check-imports", CRATE | {"src/c/x.rs": "use super::{C, y::Y};"})) == []


def test_paths_narrow_the_report(check):
    files = CRATE | {"src/b.rs": "use crate::a::A;"} | PLANTED["deeper siblings"][0]
    assert loops(check("check-imports", files)) == ["a, b", "c::x, c::y"]
    assert loops(check("check-imports", files, "src/c")) == ["c::x, c::y"]
    assert check("check-imports", files, "src/typo").returncode == 2
