#include "tui/reports/json_values.h"

#include <math.h>

#include "core/base/text.h"

json_t *text_or_null(const char *text)
{
    if (!text)
        return json_null();
    struct buffer valid = {0};
    text_add_valid(&valid, text);
    json_t *value = json_string(buffer_text(&valid));
    buffer_release(&valid);
    return value;
}

json_t *real_or_null(double value)
{
    return isfinite(value) ? json_real(round(value * 1000) / 1000) : json_null();
}

json_t *whole_or_null(double value)
{
    return fabs(value) < 9e18 ? json_integer(llround(value)) : json_null();
}

json_t *positive_or_null(int64_t value)
{
    return value > 0 ? json_integer(value) : json_null();
}

json_t *count_of(uint64_t count)
{
    return json_integer(count > INT64_MAX ? INT64_MAX : (json_int_t)count);
}

json_t *stack_names(const struct profile *profile, uint32_t stack)
{
    json_t *names = json_array();
    for (; stack != STACK_ROOT; stack = catalog_stack(profile->catalog, stack)->caller) {
        const struct symbol *symbol =
            catalog_symbol(profile->catalog, catalog_stack(profile->catalog, stack)->symbol);
        if (profile_shows(profile, symbol))
            json_array_append_new(names, text_or_null(symbol->name));
    }
    return names;
}
