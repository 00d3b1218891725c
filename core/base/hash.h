/* Fast 64-bit hashes. They are not cryptographic, and never written to a file. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    uint64_t mixed = (first * 0x9e3779b97f4a7c15 + 0x632be59bd9b4e019) ^ second;
    mixed = (mixed ^ (mixed >> 32)) * 0xd6e8feb86659fd93;
    return mixed ^ (mixed >> 32);
}

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
    const char *next = bytes;
    uint64_t hash = size;
    uint64_t word;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = hash_pair(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | (unsigned char)next[size - 1];
    return hash_pair(hash, word);
}

static inline uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}
