#include "collectors/input/foreign_format.h"

#include <string.h>

#include "core/base/alloc.h"

#define RECORD_ANEW "sample the program with: xctop -o run.xctop -- CMD"
#define OUR_EXPORT \
    "xctop writes those, and does not read them; keep a run as .xctop, .pprof or .folded"
#define SAMPLE_IT "sample the process while it runs, with: sample PID -file report.txt"

static const struct {
    const char *magic;  /* at the start */
    const char *phrase; /* anywhere in the head */
    const char *what, *fix;
} formats[] = {
    {"\xff\xfe", NULL, "UTF-16", "convert it with: iconv -f UTF-16 -t UTF-8"},
    {"\xfe\xff", NULL, "UTF-16", "convert it with: iconv -f UTF-16 -t UTF-8"},
    {"{\\rtf", NULL, "rich text", "convert it with: textutil -convert txt FILE"},
    {"%PDF-", NULL, "a PDF", "save the report as plain text"},
    {"PK\3\4", NULL, "a zip archive", "unpack it with: unzip FILE"},
    {"BZh", NULL, "compressed with bzip2", "pipe it in with: bzcat FILE | xctop -i -"},
    {"\xfd\x37zXZ", NULL, "compressed with xz", "pipe it in with: xzcat FILE | xctop -i -"},
    {"\x28\xb5\x2f\xfd", NULL, "compressed with zstd",
     "pipe it in with: zstdcat FILE | xctop -i -"},
    {"PERFILE2", NULL, "perf's own recording", RECORD_ANEW},
    {"bplist00", NULL, "a binary property list",
     "if it is a spindump, convert it with: spindump -i FILE -o report.txt"},
    {"\x7f\x45LF", NULL, "a program", "launch it with: xctop -- FILE"},
    {"\xcf\xfa\xed\xfe", NULL, "a program", "launch it with: xctop -- FILE"},
    {"\xca\xfe\xba\xbe", NULL, "a program", "launch it with: xctop -- FILE"},
    {"#!/", NULL, "a script", "launch it with: xctop -- FILE"},
    {NULL, "*** Sampled system activity", "the text of powermetrics",
     "record it again with: sudo powermetrics -f plist -s cpu_power -o FILE"},
    {NULL, "Microstackshots", "a report of microstackshots, which have no sampling interval",
     "make a full one with: sudo spindump PID -o report.txt"},
    {NULL, "Spindump binary format", "spindump's binary format",
     "convert it with: spindump -i FILE -o report.txt"},
    {NULL, "\"bug_type\"", "a crash report, which has one stack for each thread", SAMPLE_IT},
    {NULL, "Exception Type:", "a crash report, which has one stack for each thread", SAMPLE_IT},
    {NULL, "Self Weight", "a deep copy from Instruments",
     "save the .trace there, and give that to -i"},
    {NULL, "\"callFrame\"", "a JavaScript CPU profile", RECORD_ANEW},
    {NULL, "\"preprocessedProfileVersion\"", "a Firefox or samply profile", RECORD_ANEW},
    {NULL, "speedscope.app/file-format", "a speedscope profile", OUR_EXPORT},
    {NULL, "# callgrind format", "a callgrind profile", OUR_EXPORT},
    {NULL, "<svg", "an SVG picture", OUR_EXPORT},
    {NULL, "\"covered_ns\"", "a JSON report", OUR_EXPORT},
};

int foreign_format_check(const char *head, size_t size, const char *name, bool magic_only,
                         struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *magic = formats[i].magic, *phrase = formats[i].phrase;
        if (magic ? size >= strlen(magic) && memcmp(head, magic, strlen(magic)) == 0
                  : !magic_only && memmem(head, size, phrase, strlen(phrase)))
            return error_set(error, "%s is %s; %s", name, formats[i].what, formats[i].fix);
    }
    return 0;
}
