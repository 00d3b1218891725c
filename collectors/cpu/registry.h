/* Reads a chip's cores and clock tables from the I/O Registry. */
#pragma once

#include "collectors/cpu/apple.h"
#include "collectors/cpu/chip.h"
#include "core/base/buffer.h"

/* Adds what it finds, nothing in a virtual machine, and a line about each to `transcript`. */
void registry_read_chip(const struct apple *apple, struct chip *chip, struct buffer *transcript);
