# The library that demangles C++ and Rust: GNU libiberty, which has no pkg-config file.
# A Mac never gets a whole libiberty unasked: build-aux/libiberty.sh says why.
AC_ARG_VAR([DEMANGLER_LIBS], [linker flags for libiberty])
AS_IF([test -z "$DEMANGLER_LIBS" && test "$system" = linux],
  [AC_CHECK_LIB([iberty], [rust_demangle_callback], [DEMANGLER_LIBS=-liberty])])
AS_IF([test -z "$DEMANGLER_LIBS"],
  [AS_IF([test -f "$srcdir/build/libiberty/libdemangle.a"],
    [DEMANGLER_LIBS="$srcdir/build/libiberty/libdemangle.a"],
    [AC_MSG_ERROR([libiberty is missing; install libiberty-dev, on a Mac run \
build-aux/libiberty.sh, or set DEMANGLER_LIBS])])])
