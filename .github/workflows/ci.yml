name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/cache@v6
        with:
          path: |
            ~/.cargo/registry
            target
          key: test-${{ matrix.os }}-${{ hashFiles('Cargo.lock') }}
      - run: cargo test --locked
      # The results of the servers and the old shells come from the snapshots.
      - run: cargo run --locked --release -- check . README.md
        env:
          # A runner's own servers are not the versions that the book was blessed with.
          MDBOOK_PREPROCESSOR__SQLITE__POSTGRES: no-postgres
          MDBOOK_PREPROCESSOR__SQLITE__MYSQL: no-mysqld

  archive:
    if: github.ref_type == 'tag'
    needs: test
    strategy:
      matrix:
        include:
          - { os: ubuntu-latest, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-latest, target: x86_64-pc-windows-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - name: Check that the tag is the crate's version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid --locked | sed 's/.*[#@]//')"
      - if: contains(matrix.target, 'windows')
        run: sudo apt-get update && sudo apt-get install -y gcc-mingw-w64-x86-64-win32
      - run: rustup target add ${{ matrix.target }}
      - run: .ci/release ${{ matrix.target }}
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: target/dist/*
          if-no-files-found: error

  # The tests on Windows use MSVC, and its archive is built with MinGW.
  try-windows-archive:
    needs: archive
    runs-on: windows-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          name: x86_64-pc-windows-gnu
      - run: 7z e ./*.zip '*/mdbook-sqlite.exe' && ./mdbook-sqlite.exe check . README.md
        shell: bash

  release:
    needs: try-windows-archive
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: sha256sum mdbook-sqlite-* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md." mdbook-sqlite-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
