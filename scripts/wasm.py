"""Compiles web/'s programs for a browser, and says what each is compiled from."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
TARGET = "wasm32-unknown-unknown"
PROPOSALS = "simd bulk-memory nontrapping-float-to-int sign-ext reference-types multivalue"
CI_HOME = Path(os.environ.get("FLATLAB_CI_HOME", Path.home() / ".cache/flatlab-ci"))
# The tools that `.ci/run` installs come first.
PATH = os.pathsep.join(
    [*(str(CI_HOME / name / "bin") for name in ["wasm", "trunk", "bindgen"]), os.environ["PATH"]]
)


def read_toml(path: str) -> dict[str, Any]:
    return tomllib.loads((ROOT / path).read_text())


def rustflags() -> list[str]:
    return list(read_toml(".cargo/config.toml")["target"][TARGET]["rustflags"])


def merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: merged(base.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in over.items()
    }


def inherited(profiles: dict[str, Any], name: str) -> dict[str, Any]:
    own: dict[str, Any] = profiles.get(name, {})
    return merged(inherited(profiles, own["inherits"]), own) if "inherits" in own else own


@dataclass(frozen=True)
class Program:
    """A binary of flatlab-web."""

    name: str
    feature: str
    profile: str
    # wasm-bindgen's --target, and wasm-opt's level.
    bindings: str
    level: str

    def selection(self) -> list[str]:
        package = ["--manifest-path", str(ROOT / "Cargo.toml"), "--package=flatlab-web", "--locked"]
        return [*package, "--target", TARGET, "--no-default-features", "--features", self.feature]

    def crates(self) -> list[str]:
        """The name, version and features of each. This needs no wasm toolchain."""
        listing = ["--edges=normal,build", "--prefix=none", "--format={p} [{f}]", "--color=never"]
        done = subprocess.run(["cargo", "tree", *self.selection(), *listing], capture_output=True)
        if done.returncode:
            raise SystemExit(done.stderr.decode())
        # Between the version and the features stands the checkout's own path.
        crates = re.findall(r"(?m)^(\S+ \S+) .*(\[.*\])", done.stdout.decode())
        return sorted(set(map(" ".join, crates)))

    def settings(self, crates: list[str]) -> str:
        """What the compiler and the tools are told, for these crates and no others."""
        manifest = read_toml("Cargo.toml")
        profile = inherited(manifest["profile"], self.profile)
        # This is for what runs while building.
        profile.pop("build-override", None)
        names = {"*"} | {line.split()[0] for line in crates}
        overrides = profile.get("package", {}).items()
        profile["package"] = {key: value for key, value in overrides if key.split("@")[0] in names}
        edition = manifest["workspace"]["package"]["edition"]
        return json.dumps([repr(self), PROPOSALS, rustflags(), edition, profile], sort_keys=True)

    def build(self, folder: Path) -> list[Path]:
        """Writes NAME.js and NAME_bg.wasm. Returns the checkout's files that the compiler read."""
        for tool in ["wasm-bindgen", "wasm-opt"]:
            if not shutil.which(tool, path=PATH):
                raise SystemExit(f"{tool} is missing; `.ci/run bundle` installs it")
        target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
        environment = os.environ | {"PATH": PATH, "CARGO_TARGET_DIR": str(target)}

        def run(*command: str | Path) -> None:
            # From elsewhere, so that no .cargo/config.toml above the checkout changes the result.
            if subprocess.run(command, cwd=ROOT.anchor, env=environment).returncode:
                raise SystemExit(f"{command[0]} failed on the program `{self.name}`")

        run(
            "cargo", "fetch", "--locked", "--target", TARGET, "--manifest-path", ROOT / "Cargo.toml"
        )
        # Panic messages name source files, which must not tell where these were built.
        registries = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")) / "registry/src"
        remaps = [f"--remap-path-prefix={path}=crates" for path in sorted(registries.iterdir())]
        environment["CARGO_ENCODED_RUSTFLAGS"] = "\x1f".join(rustflags() + remaps)
        run("cargo", "build", *self.selection(), "--bin", self.name, "--profile", self.profile)

        built = target / TARGET / self.profile / f"{self.name}.wasm"
        run(
            "wasm-bindgen", "--target", self.bindings, "--no-typescript", "--out-dir", folder, built
        )
        module = folder / f"{self.name}_bg.wasm"
        proposals = [f"--enable-{name}" for name in PROPOSALS.split()]
        run("wasm-opt", f"-O{self.level}", *proposals, module, "--output", module)

        # Cargo's dep-info is a rule for make, in which a backslash guards a path's spaces.
        rule = built.with_suffix(".d").read_text().partition(": ")[2]
        read = {Path(word.replace("\\ ", " ")) for word in re.findall(r"(?:\\ |\S)+", rule)}
        files = {file.resolve() for path in read for file in [path, *path.rglob("*")]}
        own = [file for file in files if file.is_file() and not file.is_relative_to(target)]
        return sorted(file.relative_to(ROOT) for file in own)


SITE = Program("site", feature="page", profile="page", bindings="web", level="z")
VIEWER = Program("viewer", feature="page", profile="page", bindings="no-modules", level="s")
WORKER = Program("worker", feature="worker", profile="worker", bindings="no-modules", level="1")
