/* The places that were found in one binary, as a file of the cache keeps them. */
#pragma once

#include "base/buffer.h"
#include "stacks/cache_folder.h"
#include "stacks/module.h"

/* A zeroed one finds and keeps nothing. */
struct saved_places {
    char *name;
    struct buffer entries;
    struct idmap starts; /* of each entry, as a size_t; by offset in the binary */
    bool changed;
};

/* For a zeroed one. A file that is damaged counts as empty. */
void saved_places__load(struct saved_places *saved, const struct cache_folder *cache,
                        struct mapped_file *file);
/* Fills all but the place's start and end. Its texts last until the next addition. */
bool saved_places__find(const struct saved_places *saved, u64 offset, struct code_place *place);
void saved_places__add(struct saved_places *saved, u64 offset, const struct code_place *place);
void saved_places__save(struct saved_places *saved, struct cache_folder *cache);
void saved_places__free(struct saved_places *saved);
