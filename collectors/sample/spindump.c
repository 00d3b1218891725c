/* spindump's text, for `-i`: a hang report, or Activity Monitor's Spindump of the whole machine. */
#include <stdlib.h>
#include <string.h>

#include "collectors/readers.h"
#include "collectors/sample/graph_events.h"
#include "collectors/sample/line_reader.h"
#include "collectors/sample/spindump_lines.h"
#include "core/base/text.h"

enum section {
    SECTION_OTHER,
    SECTION_THREAD,
    SECTION_IMAGES,
};

struct spindump {
    struct line_reader lines;
    struct graph_window window;
    struct batch *batch; /* of the call in progress */
    uint32_t steps;
    int64_t interval_ns;
    struct call_graph *graph; /* of the present process */
    enum section section;
    size_t indent; /* of its thread's line, and so of the outermost frames */
    unsigned process_count;
};

static bool recognises(const char *head, size_t size)
{
    char *text = xstrndup(head, size);
    bool is_report = strstr(text, "Steps:") && strstr(text, " sampling interval)");
    free(text);
    return is_report;
}

static void end_process(struct spindump *spindump)
{
    struct call_graph *graph = spindump->graph;
    struct batch *batch = spindump->batch;
    if (graph && graph->node_count) {
        bool is_first = spindump->process_count++ == 0;
        batch_add_fact(batch, FACT_SOURCE, "spindump", 0);
        batch_add_fact(batch, FACT_START, NULL, 0);
        batch_add_fact(batch, FACT_UNTIMED, NULL, 1);
        batch_add_fact(batch, FACT_SCOPE, NULL, is_first ? SCOPE_ATTACHED : SCOPE_MACHINE);
        batch_add_fact(batch, FACT_TARGET, is_first ? graph->title.process : NULL,
                       is_first ? graph->title.pid : PID_UNKNOWN);
        if (graph->ticks < spindump->steps)
            graph->ticks = spindump->steps;
        graph_events_cover(graph_events_add(graph, &spindump->window, batch),
                           graph->title.interval_ns, batch);
    }
    call_graph_free(graph);
    spindump->graph = NULL;
    spindump->section = SECTION_OTHER;
}

static int read_frame(struct spindump *spindump, char *text, size_t indent, struct error *error)
{
    struct frame_text frame;
    uint32_t count;
    indent += *text == '*'; /* a kernel frame's mark takes the place of a space */
    if (indent < spindump->indent ||
        !spindump_frame(text, spindump->graph->title.pid, &frame, &count))
        return error_set(error, "this is no line of a call graph; save the report as spindump "
                                "wrote it, without wrapping its lines");
    return call_graph_add_frame(spindump->graph, frame, (indent - spindump->indent) / 2 + 1, count,
                                error);
}

static int read_process_line(struct spindump *spindump, char *text, size_t indent,
                             struct error *error)
{
    struct thread thread;
    struct image_line image;
    uint32_t count;
    if (spindump_thread(text, &thread, &count)) {
        spindump->section = SECTION_THREAD;
        spindump->indent = indent;
        return call_graph_add_thread(spindump->graph, thread, count, error);
    }
    bool is_frame =
        strstr(text, " [0x") || (*text >= '0' && *text <= '9' && indent >= spindump->indent);
    if (strcmp(text, "Binary Images:") == 0)
        spindump->section = SECTION_IMAGES;
    else if (spindump->section == SECTION_IMAGES && lines_image(text, &image))
        call_graph_add_image(spindump->graph, image);
    else if (spindump->section == SECTION_THREAD && is_frame)
        return read_frame(spindump, text, indent, error);
    return 0; /* such as "<process frontmost, thread QoS user interactive>" */
}

static int read_line(void *context, char *line, struct error *error)
{
    struct spindump *spindump = context;
    size_t indent = strspn(line, " \t>");
    char *text = line + indent;
    struct title_line title = {.interval_ns = spindump->interval_ns};
    uint32_t steps;
    if (spindump_steps(text, &steps, &title.interval_ns)) {
        if (spindump->interval_ns)
            return error_set(error, "a second report begins here; give each a file of its own");
        if (steps > SAMPLE_WEIGHT_LIMIT / (uint64_t)title.interval_ns)
            return error_set(error, "a count stands for more than 78 hours");
        spindump->steps = steps;
        spindump->interval_ns = title.interval_ns;
    } else if (spindump->interval_ns && spindump_process(text, &title)) {
        end_process(spindump);
        title.interval_ns = spindump->interval_ns;
        spindump->graph = call_graph_new(&title, true);
    } else if (spindump->graph) {
        return read_process_line(spindump, text, indent, error);
    }
    return 0;
}

static void *open_reader(const struct reader_options *options)
{
    struct spindump *spindump = xmalloc(sizeof *spindump);
    *spindump =
        (struct spindump){.lines = {.name = options->name, .take = read_line, .context = spindump},
                          .window.keep_mangled = options->keep_mangled};
    return spindump;
}

static int feed(void *context, const char *bytes, size_t size, struct batch *batch,
                struct error *error)
{
    struct spindump *spindump = context;
    spindump->batch = batch;
    return line_reader_feed(&spindump->lines, bytes, size, error);
}

static int finish(void *context, struct batch *batch, struct error *error)
{
    struct spindump *spindump = context;
    const char *name = spindump->lines.name;
    spindump->batch = batch;
    if (line_reader_finish(&spindump->lines, error) < 0)
        return -1;
    if (spindump->section == SECTION_THREAD) {
        call_graph_cut(spindump->graph);
        batch_add_notice(batch, "%s ends in a call graph, so it may be cut, and lack threads.",
                         name);
    }
    end_process(spindump);
    if (!spindump->process_count)
        return error_set(
            error, "%s has no thread's stacks; make another with: sudo spindump PID -o report.txt",
            name);
    return 0;
}

static void close_reader(void *context)
{
    struct spindump *spindump = context;
    line_reader_release(&spindump->lines);
    call_graph_free(spindump->graph);
    free(spindump);
}

const struct reader_type spindump_reader = {
    .description = "a report of spindump",
    .may_follow_text = true,
    .recognises = recognises,
    .open = open_reader,
    .feed = feed,
    .finish = finish,
    .close = close_reader,
};
