#!/usr/bin/env python3
"""Builds real Mach-O files with LLVM, and a small dyld shared cache out of two of them.

usage: macho_files.py FOLDER        exits 77 without the tools

Beside NAME lies NAME.txt: its UUID, then "START END NAME" for each function as llvm-nm has it,
in hex from the header.
"""

import os
import pathlib
import shutil
import struct
import subprocess
import sys

PROGRAM = r"""
#define KEEP __attribute__((noinline, used))
extern int puts(const char *);
int counter = 3;
KEEP int first(int n) { return n + counter; }
KEEP static int hidden(int n) { while (n % 7) n += first(n); return n; }
KEEP int shown(int n) { return hidden(n) * VARIANT; }
KEEP static int also_hidden(int n) { return puts("text") + n; }
KEEP int method(int n) __asm__("__ZN6Canvas4drawEi");
int method(int n) { return also_hidden(n) - 1; }
KEEP int swift(int n) __asm__("_$s6Viewer8RendererC9drawTiles2inySi_tF");
int swift(int n) { return method(n) / 5; }
KEEP static void objc(void) __asm__("-[View layout]");
static void objc(void) { counter++; }
int main(void) { return shown(swift(counter)); }
"""

# 2 MB of functions that are 256 bytes each, to lay under real stacks.
GRID = "".join(f"_f{i}:\n.fill 64, 4, 0xd503201f\n" for i in range(8192))

CACHE_BASE = 0x180000000
PAGE = 0x4000


def run(*argv):
    return subprocess.run([str(word) for word in argv], check=True, stdout=subprocess.PIPE, text=True).stdout


def link(name, arch, *flags, source="program.o"):
    run("clang", "-target", f"{arch}-apple-macos12", "-fuse-ld=lld", "-nostdlib",
        "-Wl,-undefined,dynamic_lookup", *flags, f"{arch}-{source}", "-o", name)


def compile_to(name, arch, source, *flags):
    run("clang", "-target", f"{arch}-apple-macos12", *flags, "-c", source, "-o", f"{arch}-{name}")


def describe(name, base):
    text = next(line.split() for line in run("llvm-objdump", "-h", name).splitlines() if " __text " in line)
    text_start = int(text[3], 16)
    symbols = [line.split(None, 2) for line in run("llvm-nm", "-n", "--defined-only", name).splitlines()]
    functions = [(int(address, 16), symbol) for address, kind, symbol in symbols
                 if kind in "Tt" and int(address, 16) >= text_start]
    ends = [start for start, _ in functions[1:]] + [text_start + int(text[2], 16)]
    lines = [run("llvm-dwarfdump", "--uuid", name).split()[1].replace("-", "").lower()]
    lines += [f"{start - base:x} {end - base:x} {symbol.removeprefix('_')}"
              for (start, symbol), end in zip(functions, ends)]
    pathlib.Path(name + ".txt").write_text("\n".join(lines) + "\n")


def load_commands(image):
    at = 32
    for _ in range(struct.unpack_from("<I", image, 16)[0]):
        kind, size = struct.unpack_from("<II", image, at)
        yield kind, at
        at += size


def add_to(image, at, amount):
    struct.pack_into("<Q", image, at, struct.unpack_from("<Q", image, at)[0] + amount)


def cached(image, text_address, linkedit_address):
    """As dyld's builder leaves a library: its link-edit data far away, its file offsets as before."""
    for kind, at in load_commands(image):
        if kind == 0x19 and image[at + 8:at + 18] == b"__LINKEDIT":
            struct.pack_into("<Q", image, at + 24, linkedit_address)
            linkedit_offset = struct.unpack_from("<Q", image, at + 40)[0]
        elif kind == 0x19:
            add_to(image, at + 24, text_address)
            for section in range(struct.unpack_from("<I", image, at + 64)[0]):
                add_to(image, at + 72 + 80 * section + 32, text_address)
        elif kind == 0x02:
            offset, count = struct.unpack_from("<II", image, at + 8)
            for symbol in range(count):
                add_to(image, offset + 16 * symbol + 8, text_address)
        elif kind == 0x1B:
            uuid = bytes(image[at + 8:at + 24])
    return uuid, image[:min(PAGE, linkedit_offset)], image[linkedit_offset:]


def write_cache(libraries, destination="shared_cache"):
    """Offsets as in dyld_cache_format.h. Library N has its text in page N + 1."""
    count = len(libraries)
    cache = bytearray((1 + 2 * count) * PAGE)
    mappings, table, path_at = 0x228, 0x300, 0x300 + 32 * count
    struct.pack_into("<16sII", cache, 0, b"dyld_v1  arm64e", mappings, 1)
    cache[0x58:0x68] = bytes(range(16))
    struct.pack_into("<QQ", cache, 0x88, table, count)
    struct.pack_into("<QQQII", cache, mappings, CACHE_BASE, len(cache), 0, 5, 5)
    for number, (name, path) in enumerate(libraries):
        text_at, linkedit_at = (1 + number) * PAGE, (1 + count + number) * PAGE
        uuid, text, linkedit = cached(bytearray(pathlib.Path(name).read_bytes()),
                                      CACHE_BASE + text_at, CACHE_BASE + linkedit_at)
        for at, data in ((text_at, text), (linkedit_at, linkedit), (path_at, path.encode())):
            cache[at:at + len(data)] = data
        # The table is in no order of address.
        struct.pack_into("<16sQII", cache, table + 32 * (count - 1 - number), uuid, CACHE_BASE + text_at, PAGE, path_at)
        path_at += len(path) + 1
    assert path_at <= PAGE
    pathlib.Path(destination).write_bytes(cache)


def build():
    pathlib.Path("program.c").write_text(PROGRAM)
    pathlib.Path("grid.s").write_text(GRID)
    for arch in ("arm64", "x86_64"):
        compile_to("program.o", arch, "program.c", "-O1", "-g", "-DVARIANT=3")
        link(arch, arch)
        link(f"lib{arch}.dylib", arch, "-shared")
        describe(arch, 1 << 32)
        describe(f"lib{arch}.dylib", 0)
    compile_to("rebuilt.o", "arm64", "program.c", "-O0", "-DVARIANT=5")
    link("rebuilt", "arm64", source="rebuilt.o")
    compile_to("grid.o", "arm64", "grid.s")
    link("grid", "arm64", "-shared", source="grid.o")
    link("no_starts", "arm64", "-Wl,-no_function_starts")
    run("llvm-strip", "-x", "no_starts")
    run("llvm-lipo", "-create", "x86_64", "arm64", "-output", "fat")
    run("llvm-strip", "-x", "arm64", "-o", "stripped")
    os.makedirs("Viewer.app/Contents/MacOS")
    shutil.copy("stripped", "Viewer.app/Contents/MacOS/Viewer")
    run("dsymutil", "arm64", "-o", "Viewer.app.dSYM")
    write_cache([("libarm64.dylib", "/usr/lib/libdraw.dylib"),
                 ("libx86_64.dylib", "/usr/lib/system/libsystem_kernel.dylib")])


def main():
    # Debian puts some of the tools only in LLVM's own folder.
    os.environ["PATH"] += os.pathsep + os.path.dirname(os.path.realpath(shutil.which("llvm-nm") or "/"))
    tools = "clang ld64.lld dsymutil llvm-nm llvm-lipo llvm-strip llvm-objdump llvm-dwarfdump".split()
    missing = [tool for tool in tools if not shutil.which(tool)]
    if missing:
        print("skip: not installed:", *missing)
        sys.exit(77)
    os.makedirs(sys.argv[1], exist_ok=True)
    os.chdir(sys.argv[1])
    build()


if __name__ == "__main__":
    main()
