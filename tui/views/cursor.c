#include "tui/views/cursor.h"

static size_t back_by(size_t row, size_t steps)
{
    return row > steps ? row - steps : 0;
}

bool cursor_move(struct cursor *cursor, enum action action, size_t row_count)
{
    size_t page = cursor->page > 1 ? cursor->page - 1 : 1;
    if (action == ACTION_UP) {
        cursor->row = back_by(cursor->row, 1);
    } else if (action == ACTION_DOWN) {
        cursor->row++;
    } else if (action == ACTION_PAGE_UP) {
        cursor->row = back_by(cursor->row, page);
        cursor->first_shown = back_by(cursor->first_shown, page);
    } else if (action == ACTION_PAGE_DOWN) {
        cursor->row += page;
        cursor->first_shown += page;
    } else if (action == ACTION_FIRST || action == ACTION_LAST) {
        cursor->row = action == ACTION_FIRST ? 0 : row_count;
    } else {
        return false;
    }
    if (cursor->row >= row_count)
        cursor->row = back_by(row_count, 1);
    return true;
}

void cursor_fit(struct cursor *cursor, size_t row_count, int rows_on_screen)
{
    cursor->page = rows_on_screen > 1 ? (size_t)rows_on_screen : 1;
    if (cursor->row >= row_count)
        cursor->row = back_by(row_count, 1);
    if (cursor->first_shown > back_by(row_count, cursor->page))
        cursor->first_shown = back_by(row_count, cursor->page);
    if (cursor->first_shown > cursor->row)
        cursor->first_shown = cursor->row;
    if (cursor->row >= cursor->first_shown + cursor->page)
        cursor->first_shown = cursor->row + 1 - cursor->page;
}
