/* The machine's description, and the calls of libSystem. */
#include "tests/standins/apple_machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Callers find these by name, so no header declares them. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    THERMAL_TOKEN = 7,
    HOST_PORT = 2563,
};

static const char default_machine[] =
    "cpu 0 E 0 0\ncpu 1 E 0 0\ncpu 2 E 0 0\ncpu 3 E 0 0\n"
    "cpu 4 P 1 0\ncpu 5 P 1 0\ncpu 6 P 1 0\ncpu 7 P 1 0\n"
    "device pmgr\n"
    "data voltage-states1-sram 0046c32300000000008bef3900000000\n" /* 600 and 972 MHz */
    "data voltage-states5-sram 0046c3230000000000322d82000000000021f9be00000000\n" /* 2184, 3204 */
    "core ECPU0 IDLE=1 V0P1=0 V1P0=1\ncore ECPU1 IDLE=3 V0P1=0 V1P0=1\n"
    "core ECPU2 IDLE=7 V0P1=0 V1P0=1\ncore ECPU3 IDLE=1 V0P1=0 V1P0=0\n"
    "core PCPU0 IDLE=0 V0P2=0 V1P1=0 V2P0=1\ncore PCPU1 IDLE=1 V0P2=0 V1P1=0 V2P0=1\n"
    "core PCPU2 IDLE=1 V0P2=0 V1P1=0 V2P0=0\ncore PCPU3 IDLE=1 V0P2=0 V1P1=0 V2P0=0\n"
    "complex ECPM IDLE=0 V0P1=0 V1P0=1\ncomplex PCPM IDLE=0 V0P2=0 V1P1=1 V2P0=0\n"
    "energy mJ 6100 CPU Energy\nthermal 1\n";

struct machine machine;

_Noreturn void crash(const char *function, const char *condition)
{
    fprintf(stderr, "stand-in: %s needs %s\n", function, condition);
    abort();
}

bool is_kind(const struct line *line, const char *kind)
{
    return strcmp(line->words[0], kind) == 0;
}

const struct line *find_line(const char *kind)
{
    if (!machine.text)
        standin_describe_machine(default_machine);
    for (int i = 0; i < machine.line_count; i++)
        if (is_kind(&machine.lines[i], kind))
            return &machine.lines[i];
    return NULL;
}

long number_at(const struct line *line, int word)
{
    return line && word < line->count ? strtol(line->words[word], NULL, 10) : 0;
}

void standin_describe_machine(const char *description)
{
    free(machine.text);
    machine.text = strdup(description);
    machine.line_count = 0;
    for (char *rest = machine.text, *text; (text = strsep(&rest, "\n"));) {
        REQUIRE(machine.line_count < LINE_LIMIT);
        struct line *line = &machine.lines[machine.line_count];
        /* The last word of these may have blanks in it. */
        int words = strncmp(text, "energy", 6) == 0 ? 4 : strncmp(text, "refuse", 6) == 0 ? 2 : 0;
        for (line->count = 0; text && *text && line->count < WORD_LIMIT; line->count++)
            line->words[line->count] = strsep(&text, line->count + 1 == words ? "" : " ");
        machine.line_count += line->count > 0;
    }
    machine.absurd_deltas = (int)number_at(find_line("absurd"), 1);
}

int standin_live_count(void)
{
    return machine.live_count;
}

uint32_t notify_register_check(const char *name, int *token)
{
    REQUIRE(strcmp(name, "com.apple.system.thermalpressurelevel") == 0);
    machine.live_count++;
    *token = THERMAL_TOKEN;
    return 0;
}

uint32_t notify_get_state(int token, uint64_t *state)
{
    REQUIRE(token == THERMAL_TOKEN);
    *state = (uint64_t)number_at(find_line("thermal"), 1);
    return 0;
}

uint32_t notify_cancel(int token)
{
    REQUIRE(token == THERMAL_TOKEN);
    machine.live_count--;
    return 0;
}

uint32_t mach_host_self(void)
{
    return HOST_PORT;
}

/*
 * HOST_VM_INFO64 has 152 bytes: wire_count at 12, purgeable_count at 88, swapins and swapouts at
 * 112 and 120, compressor_page_count at 128, external_page_count at 136 and internal at 140.
 */
int host_statistics64(uint32_t host, int flavor, char *figures, const uint32_t *words)
{
    REQUIRE(host == HOST_PORT && flavor == 4 && *words >= 38);
    memset(figures, 0, 152);
    memcpy(figures, (uint32_t[]){5000, 60000, 70000, 20000}, 16);
    memcpy(figures + 88, (uint32_t[]){1000, 900}, 8);
    memcpy(figures + 128, (uint32_t[]){3000, 0, 40000, 90000}, 16);
    machine.swapped_pages += (uint64_t)number_at(find_line("swapping"), 1);
    memcpy(figures + 120, &machine.swapped_pages, sizeof machine.swapped_pages);
    return 0;
}
