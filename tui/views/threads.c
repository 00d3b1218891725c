/* Processes and their threads, with the processes of one name folded together. */
#include <stdlib.h>

#include "core/base/hash.h"
#include "core/base/map.h"
#include "core/base/text.h"
#include "tui/views/thread_rows.h"

enum {
    DETAIL_ROWS = 3,
    ROWS_FOR_DETAIL = 9,
};

enum fold {
    FOLD_DEFAULT,
    FOLD_CLOSED,
    FOLD_OPEN,
};

struct threads {
    struct thread_rows rows;
    bool by_name;
    struct map folds; /* enum fold, by identity() */
    size_t *shown;    /* rows of `tree` */
    size_t count;
    struct cursor cursor;
    uint64_t pinned;        /* the identity() of the selected row; 0 keeps to the first */
    bool is_chosen;         /* by a key in this view */
    uint64_t announced_key; /* the symbol that this view last left in the selection */
};

static void threads_release(void *view)
{
    struct threads *threads = view;
    thread_rows_release(&threads->rows);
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

static bool is_open(const struct threads *threads, const struct thread_node *row)
{
    enum fold fold = map_get(&threads->folds, identity(row));
    if (fold != FOLD_DEFAULT || !row->child_count)
        return fold == FOLD_OPEN && row->child_count;
    bool is_alone = row->descendant_count + 1 == threads->rows.tree.count;
    return is_alone || (row->level == THREAD_NODE_PROCESS && !row->depth && row->child_count > 1);
}

static bool is_match(const struct view_context *context, const struct thread_node *row)
{
    char *name = thread_row_name(context, row);
    bool found = text_contains(name, context->search) ||
                 (row->hottest_weight &&
                  view_context_finds(context, view_context_symbol(context, row->hottest_symbol)));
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
    const struct thread_tree *tree = &threads->rows.tree;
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
    return threads->count ? &threads->rows.tree.rows[threads->shown[threads->cursor.row]] : NULL;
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
        const struct thread_node *row = &threads->rows.tree.rows[threads->shown[i]];
        if (row->key == keys[row->level]) {
            threads->pinned = identity(row);
            threads->cursor.row = i;
        }
    }
}

static void go_to_thread(struct threads *threads, const struct catalog_thread *thread)
{
    map_put(&threads->folds, hash_pair(THREAD_NODE_PROGRAM, thread->program_key), FOLD_OPEN);
    map_put(&threads->folds, hash_pair(THREAD_NODE_PROCESS, thread->process_key), FOLD_OPEN);
    threads->pinned = hash_pair(THREAD_NODE_THREAD, thread->key);
}

static void threads_update(void *view, struct view_context *context)
{
    struct threads *threads = view;
    thread_rows_release(&threads->rows);
    threads->rows = thread_rows_build(context->profile, threads->by_name);
    const struct catalog_thread *stuck =
        threads->is_chosen ? NULL : thread_rows_find_stuck(&threads->rows, context);
    if (stuck)
        go_to_thread(threads, stuck);
    list_rows(threads, context);
    /* A thread's stack selects its symbols, which another thread may run more. */
    bool has_row = hash_pair(THREAD_NODE_THREAD, context->selection.thread_key) == threads->pinned;
    if (!stuck && !has_row && context->selection.symbol_key != threads->announced_key)
        go_to_symbol(threads, context);
    announce(threads, context);
}

static void threads_draw(void *view, const struct view_context *context,
                         const struct canvas *canvas)
{
    struct threads *threads = view;
    struct thread_columns columns = thread_rows_draw_heading(&threads->rows, context, canvas);
    if (!threads->count)
        draw_nothing_found(context, canvas, 1);
    bool has_detail = columns.has_states && threads->count && canvas->rows >= ROWS_FOR_DETAIL;
    int end = canvas->rows - (has_detail ? DETAIL_ROWS : 0);
    scroll_to_cursor(&threads->cursor, threads->count, end - 1);
    size_t index = threads->cursor.first_shown;
    for (int row = 1; row < end && index < threads->count; row++, index++) {
        const struct thread_node *node = &threads->rows.tree.rows[threads->shown[index]];
        bool shows_children =
            index + 1 < threads->count &&
            threads->rows.tree.rows[threads->shown[index + 1]].depth > node->depth;
        thread_rows_draw((struct pen){.canvas = canvas, .row = row}, &threads->rows, context,
                         &columns, node, shows_children);
        if (index == threads->cursor.row)
            canvas_restyle(canvas, row, STYLE_SELECTED);
    }
    if (has_detail && selected(threads)->level == THREAD_NODE_THREAD) {
        struct canvas band = canvas_band(canvas, end, DETAIL_ROWS);
        thread_rows_draw_detail(&threads->rows, context, &band, selected(threads)->thread);
    }
}

static void choose_row(struct threads *threads, struct view_context *context)
{
    threads->pinned = identity(selected(threads));
    threads->is_chosen = true;
    if (selected(threads)->hottest_weight)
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
        return thread_rows_is_waiting(&threads->rows, selected(threads)) ? REACTION_OPEN_STACK
                                                                         : REACTION_OPEN_SYMBOL;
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
    .hints = "Enter stack  Space fold  t/p zoom  r render thread",
    .needs_samples = true,
    .shows_states = true,
    .size = sizeof(struct threads),
    .release = threads_release,
    .update = threads_update,
    .draw = threads_draw,
    .act = threads_act,
};
