# Builds each system's archive and wheel, and runs the README's examples. A version's tag also drafts a release of them.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  archive:
    strategy:
      fail-fast: false
      matrix:
        # The older Ubuntu, since a binary needs a glibc as new as the one that it was built on.
        os: [ubuntu-22.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install Rust
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --no-self-update
          rustup default "$version"
      - name: Make the archive
        run: python scripts/release --out dist
      - name: Unpack it elsewhere, and run the demo
        run: |
          archives=(dist/*.sha256)
          python -c 'import shutil, sys; shutil.unpack_archive(*sys.argv[1:])' "${archives[0]%.sha256}" "$RUNNER_TEMP/unpacked"
          cd "$RUNNER_TEMP/unpacked"
          cd flatlab-*
          ./flatlab demo --device cpu
          test -s demo-report.html
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist
          if-no-files-found: error

  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Gather the licences
        run: |
          rustup update stable --no-self-update
          python scripts/release --wheel-licences
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --manifest-path python/Cargo.toml --out dist
          # As PyTorch's own wheels, so that it runs on the same clusters.
          manylinux: "2_28"
      # One wheel serves every Python from this one on.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - name: Install it, and run the README's example elsewhere
        run: |
          python -m pip install dist/*.whl
          # shellcheck disable=SC2016
          sed -n '/^```python/,/^```$/{/^```/!p;}' README.md >"$RUNNER_TEMP/example.py"
          cd "$RUNNER_TEMP"
          python -X utf8 example.py | grep eigenvalue
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: [archive, wheel]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
