#pragma once

#include "collectors/os/os.h"

/* The whole program. main() passes os_xnu(); tests pass a model of the kernel. */
int xctop_main(int argc, char **argv, const struct xnu *xnu);
