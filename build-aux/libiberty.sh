#!/bin/sh
# Builds GNU libiberty's demanglers into build/libiberty/libdemangle.a, where configure looks.
# Homebrew ships libiberty only inside the source of binutils, so that is what this asks it for.
# usage: build-aux/libiberty.sh [BINUTILS_ARCHIVE_OR_FOLDER [OUTPUT_FOLDER]]
set -eu

# No more than these: most of libiberty is under the plain GPL, and on a Mac the linker would take
# its getopt_long in place of the system's.
files="cp-demangle rust-demangle safe-ctype"
headers="-DHAVE_ALLOCA_H -DHAVE_LIMITS_H -DHAVE_STDLIB_H -DHAVE_STRING_H"

source=${1:-}
target=${2:-$(cd "$(dirname "$0")/.." && pwd)/build/libiberty}
[ -f "$target/libdemangle.a" ] && exit 0

if [ -z "$source" ]; then
    brew fetch --build-from-source binutils
    source=$(brew --cache --build-from-source binutils)
fi

scratch=$(mktemp -d "${TMPDIR:-/tmp}/libiberty.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

give_up() {
    echo "libiberty did not build from $source; with a copy from elsewhere, set DEMANGLER_LIBS" >&2
    exit 1
}

echo "Building libiberty's demanglers from $source"
binutils=$source
if [ ! -d "$source" ]; then
    top=$(tar -tf "$source" 2>/dev/null | sed 's,/.*,,;q')
    tar -xf "$source" -C "$scratch" "$top/include" "$top/libiberty" || give_up
    binutils=$scratch/$top
fi

for file in $files; do
    # shellcheck disable=SC2086 # these are lists of words
    ${CC:-cc} -O2 $headers -I"$binutils/include" -c "$binutils/libiberty/$file.c" \
        -o "$scratch/$file.o" || give_up
done
${AR:-ar} crs "$scratch/libdemangle.a" "$scratch"/*.o || give_up
mkdir -p "$target"
mv "$scratch/libdemangle.a" "$target/"
