# shellcheck shell=sh
# Installs what is missing with apt or Homebrew. For ./bootstrap and .ci/run to source.

missing=
has_installed=false

fail() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

has_program() {
    command -v "$1" >/dev/null 2>&1
}

has_module() {
    pkg-config --exists "$1" 2>/dev/null
}

has_file() {
    [ -f "$1" ]
}

has_archive() {
    [ -f "$(cc -print-file-name="$1" 2>/dev/null)" ]
}

is_mac() {
    [ "$(uname -s)" = Darwin ]
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif has_program sudo; then
        sudo "$@"
    else
        fail "this needs root, and there is no sudo; as root, run: $*"
    fi
}

# Not after `sudo -i` and a clone into root's own home.
is_for_sudo_user() {
    [ "$(id -u)" = 0 ] && [ "${SUDO_UID:-0}" != 0 ] && sudo -u "#$SUDO_UID" test -w . 2>/dev/null
}

# Under sudo, runs a command as whoever typed that. Homebrew refuses root, and a build that belongs
# to root could not be made again without it.
as_user() {
    if is_for_sudo_user; then
        sudo -H -u "#$SUDO_UID" env PATH="$PATH" PKG_CONFIG_PATH="${PKG_CONFIG_PATH:-}" "$@"
    else
        "$@"
    fi
}

# want TEST ARGUMENT DEBIAN_PACKAGE HOMEBREW_FORMULA, where - stands for not needed there
want() {
    package=$3
    if is_mac; then package=$4; fi
    if [ "$package" != - ] && ! "$1" "$2"; then
        missing="$missing $package"
    fi
}

# shellcheck disable=SC2086,SC2034 # the list is split on purpose; the flag is for the caller
install_missing() {
    [ -n "$missing" ] || return 0
    echo "Installing$missing" >&2
    if is_mac; then
        has_program brew || fail "install Homebrew (https://brew.sh), or else:$missing"
        as_user brew install $missing >&2
    elif has_program apt-get; then
        as_root apt-get update -qq >&2
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
            $missing </dev/null >&2
    else
        fail "there is no apt here; install your system's equivalents of:$missing"
    fi
    missing=
    has_installed=true
}

# Over SSH and under sudo, Homebrew is often not in PATH. It keeps these libraries out of sight.
find_homebrew() {
    PATH=$PATH:/opt/homebrew/bin:/usr/local/bin
    has_program brew || return 0
    prefix=$(brew --prefix)
    for library in libxml2 ncurses zlib; do
        PKG_CONFIG_PATH=${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}$prefix/opt/$library/lib/pkgconfig
    done
    export PKG_CONFIG_PATH
}

# The versions are configure's. Homebrew's pkgconf also answers for macOS's own old ncurses.
want_build_tools() {
    want has_program cc gcc -
    want has_archive libc.so libc6-dev -
    want has_program make make -
    want has_program autoconf autoconf autoconf
    want has_program automake automake automake
    want has_program pkg-config pkg-config pkgconf
    want has_module 'libuv >= 1.41' libuv1-dev libuv
    want has_module libxml-2.0 libxml2-dev libxml2
    want has_module 'ncursesw >= 6.1' libncurses-dev ncurses
    want has_module zlib zlib1g-dev zlib
    want has_module 'jansson >= 2.11' libjansson-dev jansson
    want has_module libdw libdw-dev -
    [ -n "${DEMANGLER_LIBS:-}" ] || want has_archive libiberty.a libiberty-dev -
}

want_test_tools() {
    want has_module cmocka libcmocka-dev cmocka
    want has_program ps procps -
    want has_program python3 python3 python
    want has_program tmux tmux tmux
}

want_darwin_tools() {
    want has_module cmocka libcmocka-dev -
    want has_program llvm-nm llvm -
    want has_program xz xz-utils -
    want has_file "$(binutils_source)" binutils-source -
}

# Debian's copy of the archive that a Mac gets from Homebrew.
binutils_source() {
    set -- /usr/src/binutils/binutils-*.tar.*
    echo "$1"
}

processor_count() {
    getconf _NPROCESSORS_ONLN
}
