#include "collectors/annotate/lookup_query.h"

#include <jansson.h>

#include "core/base/hash.h"
#include "core/base/map.h"
#include "core/base/text.h"

/* Names and paths repeat from one instruction to the next, so each is sent once, by number. */
struct dictionary {
    json_t *texts;
    struct map numbers; /* by the text's hash, plus one */
};

static json_t *pack_text(const char *text)
{
    if (!text)
        return json_null();
    struct buffer valid = {0};
    text_add_valid(&valid, text);
    json_t *string = json_string(buffer_text(&valid));
    buffer_release(&valid);
    return string;
}

static json_int_t number_of(struct dictionary *dictionary, const char *text)
{
    uint64_t key = text ? hash_text(text) : 0;
    if (!map_get(&dictionary->numbers, key)) {
        json_array_append_new(dictionary->texts, pack_text(text));
        map_put(&dictionary->numbers, key, json_array_size(dictionary->texts));
    }
    return (json_int_t)map_get(&dictionary->numbers, key) - 1;
}

static json_t *pack_instruction(const struct instruction *instruction,
                                struct dictionary *dictionary)
{
    json_t *places = json_array();
    for (size_t i = 0; i < instruction->depth; i++) {
        const struct source_place *place = &instruction->places[i];
        json_array_append_new(places, json_pack("[III]", number_of(dictionary, place->function),
                                                number_of(dictionary, place->file),
                                                (json_int_t)place->line));
    }
    return json_pack("[IIooo]", (json_int_t)instruction->offset, (json_int_t)instruction->size,
                     pack_text(instruction->text), pack_text(instruction->label), places);
}

static json_t *pack_excerpt(const struct excerpt *excerpt)
{
    json_t *lines = json_array();
    for (size_t i = 0; i < excerpt->line_count; i++)
        json_array_append_new(lines, json_pack("[Io]", (json_int_t)excerpt->lines[i].number,
                                               pack_text(excerpt->lines[i].text)));
    return json_pack("[ooo]", pack_text(excerpt->file), pack_text(excerpt->problem), lines);
}

int answer_write(const struct listing *listing, FILE *out)
{
    struct dictionary dictionary = {.texts = json_array()};
    json_t *instructions = json_array(), *excerpts = json_array();
    for (size_t i = 0; i < listing->instruction_count; i++)
        json_array_append_new(instructions,
                              pack_instruction(&listing->instructions[i], &dictionary));
    for (size_t i = 0; i < listing->excerpt_count; i++)
        json_array_append_new(excerpts, pack_excerpt(&listing->excerpts[i]));
    json_t *answer = json_pack(
        "[Iooooo]", (json_int_t)listing->base, pack_text(listing->problems[LISTING_LINES]),
        pack_text(listing->problems[LISTING_ASSEMBLY]), dictionary.texts, instructions, excerpts);
    int result = json_dumpf(answer, out, JSON_COMPACT);
    json_decref(answer);
    map_release(&dictionary.numbers);
    return result;
}

static uint64_t number_at(const json_t *array, size_t index)
{
    return (uint64_t)json_integer_value(json_array_get(array, index));
}

static const char *text_at(struct listing *listing, const json_t *array, size_t index)
{
    return listing_text(listing, json_string_value(json_array_get(array, index)));
}

static void unpack_instruction(struct listing *listing, const json_t *packed,
                               const char *const *texts, size_t text_count)
{
    const json_t *packed_places = json_array_get(packed, 4);
    struct source_place *places =
        arena_alloc(&listing->arena, json_array_size(packed_places) * sizeof *places);
    uint32_t depth = 0;
    for (size_t i = 0; i < json_array_size(packed_places); i++) {
        const json_t *place = json_array_get(packed_places, i);
        uint64_t function = number_at(place, 0), file = number_at(place, 1);
        if (function < text_count && file < text_count && texts[file])
            places[depth++] = (struct source_place){texts[function], texts[file],
                                                    (uint32_t)number_at(place, 2), NULL};
    }
    *listing_add_instruction(listing) = (struct instruction){
        .offset = number_at(packed, 0),
        .size = (uint32_t)number_at(packed, 1),
        .depth = depth,
        .places = places,
        .text = text_at(listing, packed, 2),
        .label = text_at(listing, packed, 3),
    };
}

static void unpack_excerpt(struct listing *listing, const json_t *packed)
{
    const char *file = text_at(listing, packed, 0);
    const json_t *packed_lines = json_array_get(packed, 2);
    size_t count = json_array_size(packed_lines);
    struct source_line *lines = arena_alloc(&listing->arena, count * sizeof *lines);
    for (size_t i = 0; i < count; i++) {
        const json_t *line = json_array_get(packed_lines, i);
        lines[i] = (struct source_line){(uint32_t)number_at(line, 0), text_at(listing, line, 1)};
    }
    if (file)
        *listing_add_excerpt(listing) =
            (struct excerpt){file, text_at(listing, packed, 1), lines, count};
}

int answer_read(const struct buffer *text, struct listing *listing)
{
    json_t *answer = json_loadb(buffer_text(text), text->size, 0, NULL);
    if (!answer)
        return -1;
    listing->base = number_at(answer, 0);
    listing->problems[LISTING_LINES] = text_at(listing, answer, 1);
    listing->problems[LISTING_ASSEMBLY] = text_at(listing, answer, 2);

    size_t text_count = json_array_size(json_array_get(answer, 3));
    const char **texts = arena_alloc(&listing->arena, text_count * sizeof *texts);
    for (size_t i = 0; i < text_count; i++)
        texts[i] = text_at(listing, json_array_get(answer, 3), i);

    const json_t *instructions = json_array_get(answer, 4), *excerpts = json_array_get(answer, 5);
    for (size_t i = 0; i < json_array_size(instructions); i++)
        unpack_instruction(listing, json_array_get(instructions, i), texts, text_count);
    for (size_t i = 0; i < json_array_size(excerpts); i++)
        unpack_excerpt(listing, json_array_get(excerpts, i));
    json_decref(answer);
    return 0;
}
