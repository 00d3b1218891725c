#include "collectors/sample/graph.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/sample/lines.h"
#include "core/base/buffer.h"
#include "core/base/interner.h"
#include "core/base/map.h"
#include "core/base/text.h"

enum {
    LINE_LIMIT = NAME_LENGTH_LIMIT + 4 * STACK_DEPTH_LIMIT,
    NODE_LIMIT = 1 << 20,
    IMAGE_LIMIT = 1 << 16,
};

enum graph_section {
    SECTION_TOP,
    SECTION_HEADER,
    SECTION_GRAPH,
    SECTION_TOTALS,
    SECTION_IMAGES,
};

/* A thread at level 0, else a frame. Its text is pooled. */
struct graph_node {
    union {
        struct thread thread;
        struct frame_text frame;
    };
    uint32_t level;
    uint32_t self; /* its count, less those of its children */
    bool has_children;
};

struct graph {
    struct reader_options options;
    struct graph_window window;
    struct buffer line;
    size_t line_number;
    enum graph_section section;
    struct title_line title;
    struct map ticks_by_tid;
    uint64_t ticks; /* the most that any thread has */

    struct graph_node *nodes; /* in the report's order: each follows its ancestors */
    size_t node_count, node_capacity;
    uint32_t path[STACK_DEPTH_LIMIT + 1]; /* the latest node at each level */
    struct map images;                    /* image lines, by pooled file name */
    struct string_pool strings;
    struct arena arena;
};

struct graph *graph_open(const struct reader_options *options, struct graph_window window)
{
    struct graph *graph = xcalloc(1, sizeof *graph);
    graph->options = *options;
    graph->window = window;
    return graph;
}

static const char *pooled(struct graph *graph, const char *text)
{
    return string_pool_add(&graph->strings, text);
}

static int count_in_parent(struct graph *graph, const struct graph_line *line, struct error *error)
{
    if (line->level > STACK_DEPTH_LIMIT)
        return error_set(error, "a stack is more than %d frames deep", STACK_DEPTH_LIMIT);
    if (!graph->node_count || line->level > graph->nodes[graph->node_count - 1].level + 1)
        return error_set(error, "this frame's caller is missing; the report has been edited");
    struct graph_node *parent = &graph->nodes[graph->path[line->level - 1]];
    if (line->count > parent->self)
        return error_set(error, "this count exceeds its caller's; the report has been edited");
    parent->self -= line->count;
    parent->has_children = true;
    return 0;
}

/* A thread may be listed once for each dispatch queue that it served, and once for none. */
static int count_ticks(struct graph *graph, uint64_t tid, uint32_t count, struct error *error)
{
    uint64_t ticks = count + map_get(&graph->ticks_by_tid, tid);
    if (ticks > SAMPLE_WEIGHT_LIMIT / (uint64_t)graph->title.interval_ns)
        return error_set(error, "a count stands for more than 78 hours");
    if (tid)
        map_put(&graph->ticks_by_tid, tid, ticks);
    graph->ticks = ticks > graph->ticks ? ticks : graph->ticks;
    return 0;
}

static int add_node(struct graph *graph, char *text, struct error *error)
{
    struct graph_line line;
    if (!lines_graph(text, &line))
        return error_set(error, "this is no line of a call graph; save the report as sample wrote "
                                "it, without wrapping its lines");
    if (graph->node_count == NODE_LIMIT)
        return error_set(error, "the call graph has more than %d lines", NODE_LIMIT);
    if (line.level && count_in_parent(graph, &line, error) < 0)
        return -1;

    struct graph_node node = {.level = (uint32_t)line.level, .self = line.count};
    if (line.level) {
        node.frame = lines_frame(line.text);
        if (node.frame.name && strlen(node.frame.name) > NAME_LENGTH_LIMIT)
            return error_set(error, "a name is longer than %d bytes", NAME_LENGTH_LIMIT);
        node.frame.name = pooled(graph, node.frame.name);
        node.frame.image = pooled(graph, node.frame.image);
        node.frame.file = pooled(graph, node.frame.file);
    } else {
        node.thread = lines_thread(line.text);
        node.thread.name = pooled(graph, node.thread.name);
        if (count_ticks(graph, node.thread.tid, line.count, error) < 0)
            return -1;
    }
    graph->nodes =
        xreserve(graph->nodes, &graph->node_capacity, graph->node_count + 1, sizeof node);
    graph->path[line.level] = (uint32_t)graph->node_count;
    graph->nodes[graph->node_count++] = node;
    return 0;
}

static void add_image(struct graph *graph, char *text)
{
    struct image_line image;
    if (graph->images.count == IMAGE_LIMIT || !lines_image(text, &image))
        return;
    uintptr_t name = (uintptr_t)pooled(graph, text_base_name(image.path));
    if (map_get(&graph->images, name))
        return;
    const struct paths *paths = graph->window.paths;
    const char *real_path =
        paths ? paths_find(paths, image.start, text_base_name(image.path)) : NULL;
    image.id = pooled(graph, image.id);
    image.path = pooled(graph, real_path ? real_path : image.path);
    map_put_pointer(&graph->images, name, arena_copy(&graph->arena, &image, sizeof image));
}

static int read_line(struct graph *graph, char *line, struct error *error)
{
    if (graph->section == SECTION_TOP && lines_title(line, &graph->title)) {
        graph->title.process = pooled(graph, graph->title.process);
        graph->section = SECTION_HEADER;
    } else if (graph->section == SECTION_HEADER && strcmp(line, "Call graph:") == 0) {
        graph->section = SECTION_GRAPH;
    } else if (graph->section == SECTION_GRAPH && *line) {
        return add_node(graph, line, error);
    } else if (graph->section == SECTION_GRAPH) {
        graph->section = SECTION_TOTALS;
    } else if (graph->section == SECTION_TOTALS && strcmp(line, "Binary Images:") == 0) {
        graph->section = SECTION_IMAGES;
    } else if (graph->section == SECTION_IMAGES) {
        add_image(graph, line);
    }
    return 0;
}

static int add_to_line(struct graph *graph, const char *bytes, size_t size, struct error *error)
{
    struct buffer *line = &graph->line;
    if (line->size + size > LINE_LIMIT)
        return error_set(error, "a name is longer than %d bytes", NAME_LENGTH_LIMIT);
    buffer_add(line, bytes, size);
    if (bytes[size - 1] != '\n')
        return 0;
    while (line->size && strchr(" \t\r\n", line->data[line->size - 1]))
        line->data[--line->size] = '\0';
    line->size = 0;
    if (read_line(graph, line->data, error) < 0)
        return -1;
    graph->line_number++;
    return 0;
}

int graph_feed(struct graph *graph, const char *bytes, size_t size, struct error *error)
{
    for (size_t length; size > 0; bytes += length, size -= length) {
        const char *newline = memchr(bytes, '\n', size);
        length = newline ? (size_t)(newline + 1 - bytes) : size;
        if (add_to_line(graph, bytes, length, error) < 0)
            return error_set(error, "%s, line %zu: %s", graph->options.name, graph->line_number + 1,
                             error->text);
    }
    return 0;
}

/* What graph_finish() has put into the batch. */
struct graph_output {
    struct batch *batch;
    struct map images; /* an index plus one, by pooled name */
    uint32_t thread;
    int64_t time_ns; /* of every sample */
};

static uint32_t image_index(struct graph_output *out, const char *name,
                            const struct image_line *line)
{
    if (!map_get(&out->images, (uintptr_t)name)) {
        struct image image = {.name = name,
                              .path = line ? line->path : NULL,
                              .id = line && *line->id ? line->id : NULL};
        image.owner = image_owner_of_path(image.path);
        map_put(&out->images, (uintptr_t)name, batch_add_image(out->batch, &image) + 1);
    }
    return (uint32_t)map_get(&out->images, (uintptr_t)name) - 1;
}

static uint32_t add_frame(const struct graph *graph, const struct graph_node *node,
                          struct graph_output *out)
{
    const struct frame_text *text = &node->frame;
    const struct image_line *image = map_get_pointer(&graph->images, (uintptr_t)text->image);
    struct batch_frame frame = {.name = text->name,
                                .image = IMAGE_NONE,
                                .line = text->line,
                                .file = text->file,
                                .offset = OFFSET_UNKNOWN};
    uint64_t address = text->address - (node->has_children && text->address);
    char hex[sizeof "0x0123456789abcdef"];
    if (!frame.name) {
        snprintf(hex, sizeof hex, "0x%" PRIx64, text->address);
        frame.name = hex;
    }
    if (text->image)
        frame.image = image_index(out, text->image, image);
    if (image && !text->has_more_addresses && address >= image->start && address <= image->last)
        frame.offset = address - image->start;
    return batch_add_frame(out->batch, &frame);
}

static bool is_hold(const struct graph *graph, const struct graph_node *node)
{
    return graph->window.begins_held && node->level && lines_is_unstarted(&node->frame);
}

static bool is_counted(const struct graph *graph, const struct graph_node *node)
{
    bool waits = node->level && lines_is_waiting(&node->frame);
    return node->self && !is_hold(graph, node) && (!waits || graph->options.keep_waiting);
}

static struct range covered_range(const struct graph *graph)
{
    uint64_t held = 0;
    for (size_t i = 0; i < graph->node_count; i++)
        if (is_hold(graph, &graph->nodes[i]))
            held += graph->nodes[i].self;
    held = held < graph->ticks ? held : graph->ticks;
    int64_t start_ns = graph->window.start_ns, interval_ns = graph->title.interval_ns;
    return (struct range){start_ns + (int64_t)held * interval_ns,
                          start_ns + (int64_t)graph->ticks * interval_ns};
}

/* `path` now holds indexes into the batch's frames. */
static void add_sample(const struct graph *graph, const struct graph_node *node,
                       struct graph_output *out)
{
    uint32_t *frames = arena_alloc(&out->batch->arena, node->level * sizeof *frames);
    for (uint32_t i = 0; i < node->level; i++)
        frames[i] = graph->path[node->level - i];
    batch_add(out->batch, EVENT_SAMPLE, out->time_ns, 0)->sample = (struct sample_event){
        .tick = {.weight = node->self * (uint64_t)graph->title.interval_ns,
                 .count = node->self,
                 .cpu = CPU_UNKNOWN},
        .thread = out->thread,
        .depth = node->level,
        .frames = frames,
    };
}

static int64_t add_samples(struct graph *graph, struct batch *batch, int64_t time_ns)
{
    struct graph_output out = {.batch = batch, .time_ns = time_ns};
    int64_t paths = 0;
    for (size_t i = 0; i < graph->node_count; i++) {
        struct graph_node *node = &graph->nodes[i];
        if (node->level) {
            graph->path[node->level] = add_frame(graph, node, &out);
        } else {
            node->thread.pid = graph->title.pid;
            node->thread.process_name = graph->title.process;
            out.thread = batch_add_thread(batch, &node->thread);
        }
        if (is_counted(graph, node)) {
            add_sample(graph, node, &out);
            paths++;
        }
    }
    map_release(&out.images);
    return paths;
}

int64_t graph_finish(struct graph *graph, struct batch *batch, struct error *error)
{
    if (graph->section == SECTION_IMAGES && graph_feed(graph, "\n", 1, error) < 0)
        return -1;
    if (graph->section != SECTION_TOTALS && graph->section != SECTION_IMAGES)
        return error_set(error, "%s %s; sample the process again", graph->options.name,
                         graph->section == SECTION_GRAPH ? "is cut off in its call graph"
                                                         : "has no call graph");
    struct range covered = covered_range(graph);
    int64_t length_ns = range_length(covered);
    batch_add_fact(batch, FACT_SOURCE, "sample", 0);
    batch_add_fact(batch, FACT_ESTIMATE, NULL, 1);
    batch_add_fact(batch, FACT_UNIT, NULL, UNIT_NS);
    batch_add_fact(batch, FACT_RATE, NULL, NS_PER_S / graph->title.interval_ns);
    batch_add_fact(batch, FACT_CLOCK_ERROR, NULL, length_ns / 2);
    batch_add(batch, EVENT_COVERED, covered.start_ns, length_ns);
    batch->complete_ns = covered.end_ns;
    return add_samples(graph, batch, covered.start_ns + length_ns / 2);
}

void graph_state_target(const struct graph *graph, struct batch *batch)
{
    batch_add_fact(batch, FACT_SCOPE, NULL, SCOPE_ATTACHED);
    batch_add_fact(batch, FACT_TARGET, graph->title.process, graph->title.pid);
}

void graph_close(struct graph *graph)
{
    buffer_release(&graph->line);
    free(graph->nodes);
    map_release(&graph->ticks_by_tid);
    map_release(&graph->images);
    string_pool_release(&graph->strings);
    arena_release(&graph->arena);
    free(graph);
}
