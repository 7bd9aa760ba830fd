#!/usr/bin/env bash
# Installs the program outside the checkout, from the archive of `.ci/release`, from the packaged
# crate and from git (so from the last commit), and takes a new book through its commands. The last
# book is mdBook 0.4's, from `.ci/install-tools`. The others are 0.5's, which must be on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset CI

compile() {
  # Dependencies are reused. Our own build must go, or cargo would take it for this source's.
  cargo clean --quiet --package mdbook-sqlite --target-dir target/install
  cargo install --quiet --debug --locked --target-dir target/install --root "$work/$1" "${@:2}"
}

try() {
  (
    export PATH="$work/$1/bin:$PATH"
    mdbook init "$work/$1/book" --title Trial --ignore none
    cd "$work/$1/book"
    printf '```sql-run\n.read answer.sql\n```\n' >> src/chapter_1.md
    # `log` shows that the SQLite which was linked is the one that we compiled.
    echo 'SELECT CAST(-14 * log(0.5, 8) AS INTEGER) AS answer;' > src/answer.sql
    mdbook-sqlite install
    mdbook-sqlite build
    grep -q '>42<' book/chapter_1.html
    mdbook-sqlite bless
    mdbook-sqlite check
    mdbook build

    echo 'SELECT 6 * 9 AS answer;' > src/answer.sql
    if mdbook build 2> drift.log; then
      echo 'error: an output changed, and the build passed' >&2
      exit 1
    fi
    grep -q 'has changed' drift.log
  )
}

mkdir -p "$work/archive/bin"
tar -xzf target/dist/*-linux-gnu-v"$(cargo pkgid | sed 's/.*[#@]//')".tar.gz --strip-components=1 -C "$work/archive/bin"
ldd "$work/archive/bin/mdbook-sqlite" | grep -q 'statically linked'
try archive
"$work/archive/bin/mdbook-sqlite" check . README.md

cargo package --quiet --no-verify --allow-dirty --target-dir "$work"
tar -xzf "$work"/package/mdbook-sqlite-*.crate -C "$work"
compile crate --path "$work"/mdbook-sqlite-*/
try crate
compile git --git "file://$PWD" mdbook-sqlite
PATH="$PWD/target/tools-0.4/bin:$PATH" try git
