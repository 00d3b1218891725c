/* Processes and their threads, with the processes of one name folded together. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/hash.h"
#include "core/base/map.h"
#include "core/base/text.h"
#include "core/profile/thread_tree.h"
#include "tui/views/cells.h"

enum {
    CPU_WIDTH = 6,
    KIND_WIDTH = 4,
    COLUMNS_FOR_DETAIL = 60,
    WIDEST_NAME = 44,
};

enum fold {
    FOLD_DEFAULT,
    FOLD_CLOSED,
    FOLD_OPEN,
};

struct threads {
    struct thread_tree tree;
    bool by_name;
    struct map folds; /* enum fold, by identity() */
    size_t *shown;    /* rows of `tree` */
    size_t count;
    struct cursor cursor;
    uint64_t pinned;        /* the identity() that the user chose; 0 keeps to the first row */
    uint64_t announced_key; /* the symbol that this view last left in the selection */
};

static void threads_release(void *view)
{
    struct threads *threads = view;
    thread_tree_release(&threads->tree);
    map_release(&threads->folds);
    free(threads->shown);
}

static uint64_t identity(const struct thread_node *row)
{
    return hash_pair(row->level, row->key);
}

static const struct catalog_thread *thread_of(const struct view_context *context,
                                              const struct thread_node *row)
{
    return catalog_thread(context->profile->catalog, row->thread);
}

/* The caller frees it. */
static char *describe(const struct view_context *context, const struct thread_node *row)
{
    const struct catalog_thread *thread = thread_of(context, row);
    if (row->level == THREAD_NODE_PROGRAM)
        return xasprintf("%s (%u processes)", thread->process_name, row->child_count);
    if (row->level == THREAD_NODE_PROCESS && thread->pid == PID_UNKNOWN)
        return xstrdup(thread->process_name);
    if (row->level == THREAD_NODE_PROCESS)
        return xasprintf("%s (%" PRId64 ")", thread->process_name, thread->pid);
    const char *name = thread->is_main ? "main thread" : "thread";
    if (thread->name && *thread->name)
        name = thread->name;
    return thread->tid ? xasprintf("%s (%" PRIu64 ")", name, thread->tid) : xstrdup(name);
}

static bool is_open(const struct threads *threads, const struct thread_node *row)
{
    enum fold fold = map_get(&threads->folds, identity(row));
    if (fold != FOLD_DEFAULT || !row->child_count)
        return fold == FOLD_OPEN && row->child_count;
    bool is_alone = row->descendant_count + 1 == threads->tree.count;
    return is_alone || (row->level == THREAD_NODE_PROCESS && !row->depth && row->child_count > 1);
}

static bool is_match(const struct view_context *context, const struct thread_node *row)
{
    char *name = describe(context, row);
    bool found = text_contains(name, context->search) ||
                 view_context_finds(context, view_context_symbol(context, row->hottest_symbol));
    free(name);
    return found;
}

static bool holds_match(const struct view_context *context, const struct thread_node *row)
{
    for (size_t i = 1; i <= row->descendant_count; i++)
        if (is_match(context, row + i))
            return true;
    return false;
}

/* A search shows what it finds, the way there, and what lies open below it. */
static void list_rows(struct threads *threads, const struct view_context *context)
{
    const struct thread_tree *tree = &threads->tree;
    threads->shown = xreallocarray(threads->shown, tree->count, sizeof *threads->shown);
    threads->count = 0;
    threads->cursor.row = 0;
    size_t end_of_match = *context->search ? 0 : tree->count;
    for (size_t i = 0; i < tree->count; i++) {
        const struct thread_node *row = &tree->rows[i];
        if (i >= end_of_match && is_match(context, row))
            end_of_match = i + 1 + row->descendant_count;
        bool leads_to_match = i >= end_of_match && holds_match(context, row);
        if (i < end_of_match || leads_to_match) {
            if (identity(row) == threads->pinned)
                threads->cursor.row = threads->count;
            threads->shown[threads->count++] = i;
        }
        if (!leads_to_match && (i >= end_of_match || !is_open(threads, row)))
            i += row->descendant_count;
    }
}

static const struct thread_node *selected(const struct threads *threads)
{
    return threads->count ? &threads->tree.rows[threads->shown[threads->cursor.row]] : NULL;
}

static void announce(struct threads *threads, struct view_context *context)
{
    const struct thread_node *row = selected(threads);
    if (row) {
        const struct catalog_thread *thread = thread_of(context, row);
        context->selection.thread_key = thread->key;
        context->selection.process_key =
            row->level == THREAD_NODE_PROGRAM ? thread->program_key : thread->process_key;
    }
    threads->announced_key = context->selection.symbol_key;
}

/* Chooses the innermost row that can be seen of the thread that runs the selected symbol most. */
static void go_to_symbol(struct threads *threads, const struct view_context *context)
{
    const struct catalog_thread *thread =
        thread_tree_busiest_thread(context->profile, context->selection.symbol_key);
    if (!thread)
        return;
    const uint64_t keys[] = {[THREAD_NODE_PROGRAM] = thread->program_key,
                             [THREAD_NODE_PROCESS] = thread->process_key,
                             [THREAD_NODE_THREAD] = thread->key};
    for (size_t i = 0; i < threads->count; i++) {
        const struct thread_node *row = &threads->tree.rows[threads->shown[i]];
        if (row->key == keys[row->level]) {
            threads->pinned = identity(row);
            threads->cursor.row = i;
        }
    }
}

static void threads_update(void *view, struct view_context *context)
{
    struct threads *threads = view;
    thread_tree_release(&threads->tree);
    threads->tree = thread_tree_build(context->profile, threads->by_name);
    list_rows(threads, context);
    if (context->selection.symbol_key != threads->announced_key)
        go_to_symbol(threads, context);
    announce(threads, context);
}

struct thread_columns {
    int cpu, weight, kinds[CORE_KIND_COUNT], name;
};

static struct thread_columns draw_heading(const struct threads *threads,
                                          const struct view_context *context,
                                          const struct canvas *canvas)
{
    bool has_room = canvas->columns >= COLUMNS_FOR_DETAIL;
    struct thread_columns layout = {
        .cpu = isnan(profile_cores_busy(context->profile, 1)) ? 0 : CPU_WIDTH};
    layout.weight = has_room || !layout.cpu ? WEIGHT_WIDTH : 0;
    struct pen pen = {.canvas = canvas};
    canvas_fill(canvas, (struct span){0}, STYLE_HEADING);
    pen_number(&pen, layout.cpu, STYLE_HEADING, "CPU");
    pen_number(&pen, layout.weight, STYLE_HEADING, context->as_time ? "Total" : "Share");
    for (int kind = 0; kind < CORE_KIND_COUNT; kind++) {
        char title[] = {'o', 'n', ' ', CORE_KINDS[kind], '\0'};
        layout.kinds[kind] = has_room && threads->tree.kind_weights[kind] ? KIND_WIDTH : 0;
        pen_number(&pen, layout.kinds[kind], STYLE_HEADING, title);
    }
    layout.name = has_room ? pen_room(&pen) / 2 : pen_room(&pen);
    if (layout.name > WIDEST_NAME && has_room)
        layout.name = WIDEST_NAME;
    pen_text(&pen, layout.name, STYLE_HEADING, "  Process and thread");
    pen_text(&pen, pen_room(&pen), STYLE_HEADING, "Hottest symbol");
    return layout;
}

static void draw_whole_percent(struct pen *pen, int width, double share)
{
    char text[32];
    snprintf(text, sizeof text, "%.0f%%", 100 * share);
    pen_number(pen, width, share > 0 ? STYLE_PLAIN : STYLE_DIM, text);
}

static void draw_name(struct pen *pen, const struct view_context *context,
                      const struct thread_node *row, int width, bool shows_children)
{
    const char *mark =
        shows_children ? canvas_glyph(pen->canvas, "▾", "-") : canvas_glyph(pen->canvas, "▸", "+");
    bool is_thread = row->level == THREAD_NODE_THREAD;
    if (is_thread)
        mark = row->key == context->render_thread_key ? "R" : "";
    int indent = (int)row->depth * 2;
    pen->column += indent;
    pen_text(pen, 1, STYLE_ACCENT, mark);
    char *name = describe(context, row);
    pen_text(pen, width - indent - 2, is_thread ? STYLE_PLAIN : STYLE_BOLD, name);
    free(name);
}

static void draw_row(struct pen pen, const struct threads *threads,
                     const struct view_context *context, const struct thread_columns *layout,
                     size_t index)
{
    const struct thread_node *row = &threads->tree.rows[threads->shown[index]];
    uint64_t weight = row->tally.weight;
    double cores = profile_cores_busy(context->profile, weight);
    if (cores < 10)
        pen_number(&pen, layout->cpu, STYLE_PLAIN, label_percent(cores).text);
    else
        draw_whole_percent(&pen, layout->cpu, cores);
    if (layout->weight)
        pen_weight(&pen, context, weight);
    for (int kind = 0; kind < CORE_KIND_COUNT; kind++)
        draw_whole_percent(&pen, layout->kinds[kind],
                           weight ? (double)row->kind_weights[kind] / (double)weight : 0);
    bool shows_children = index + 1 < threads->count &&
                          threads->tree.rows[threads->shown[index + 1]].depth > row->depth;
    draw_name(&pen, context, row, layout->name, shows_children);
    if (pen_room(&pen) > KIND_WIDTH && weight) {
        draw_whole_percent(&pen, KIND_WIDTH, (double)row->hottest_weight / (double)weight);
        pen_name(&pen, pen_room(&pen), STYLE_PLAIN,
                 view_context_symbol(context, row->hottest_symbol)->name);
    }
}

static void threads_draw(void *view, const struct view_context *context,
                         const struct canvas *canvas)
{
    struct threads *threads = view;
    struct thread_columns layout = draw_heading(threads, context, canvas);
    if (!threads->count)
        draw_nothing_found(context, canvas, 1);
    scroll_to_cursor(&threads->cursor, threads->count, canvas->rows - 1);
    size_t index = threads->cursor.first_shown;
    for (int row = 1; row < canvas->rows && index < threads->count; row++, index++) {
        draw_row((struct pen){.canvas = canvas, .row = row}, threads, context, &layout, index);
        if (index == threads->cursor.row)
            canvas_restyle(canvas, row, STYLE_SELECTED);
    }
}

static void choose_row(struct threads *threads, struct view_context *context)
{
    threads->pinned = identity(selected(threads));
    select_symbol(context, selected(threads)->hottest_symbol);
    announce(threads, context);
}

/* A thread has nothing to fold, so it folds its process. */
static void fold(struct threads *threads, struct view_context *context, enum action action)
{
    while (selected(threads)->level == THREAD_NODE_THREAD && action != ACTION_RIGHT)
        threads->cursor.row--;
    const struct thread_node *row = selected(threads);
    bool opens = action == ACTION_TOGGLE ? !is_open(threads, row) : action == ACTION_RIGHT;
    map_put(&threads->folds, identity(row), opens ? FOLD_OPEN : FOLD_CLOSED);
    choose_row(threads, context);
    list_rows(threads, context);
}

static enum reaction threads_act(void *view, struct view_context *context, enum action action)
{
    struct threads *threads = view;
    if (!threads->count)
        return REACTION_IGNORED;
    if (cursor_move(&threads->cursor, action, threads->count)) {
        choose_row(threads, context);
    } else if (action == ACTION_TOGGLE || action == ACTION_LEFT || action == ACTION_RIGHT) {
        fold(threads, context, action);
    } else if (action == ACTION_OPEN) {
        choose_row(threads, context);
        return REACTION_OPEN_SYMBOL;
    } else if (action == ACTION_SORT) {
        threads->by_name = !threads->by_name;
        threads_update(threads, context);
    } else if (action == ACTION_RENDER_THREAD) {
        uint64_t key = thread_of(context, selected(threads))->key;
        context->render_thread_key = context->render_thread_key == key ? 0 : key;
    } else {
        return REACTION_IGNORED;
    }
    return REACTION_REDRAW;
}

const struct view_type threads_view = {
    .name = "Threads",
    .hints = "Space fold  t/p zoom  r render thread",
    .needs_samples = true,
    .size = sizeof(struct threads),
    .release = threads_release,
    .update = threads_update,
    .draw = threads_draw,
    .act = threads_act,
};
