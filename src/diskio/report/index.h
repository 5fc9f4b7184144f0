/*
 * The index of a result: its unfiltered totals, the bounds of its request chunks, and which chunks
 * are damaged. It is derived, so any doubt about it is settled by making it again. Private to
 * src/diskio.
 */
#pragma once

#include "diskio/report/request_totals.h"

#define INDEX_NAME "requests.idx"

typedef VEC(size_t) chunk_numbers;

/* Tries the chunks that the totals do not read, so that the reader's count of damage is whole. */
int index__find_damage(struct session *session, u32 host, chunk_numbers *damaged);
/* Saves the unfiltered totals. */
int index__write(struct session *session, u32 host, const chunk_numbers *damaged);
/* Also sets the bounds of the chunks. Changes nothing if it fails. */
int index__read(struct session *session, u32 host, struct request_totals **host_totals);

/* The file holds little-endian words, as one zstd frame with its checksum. */
typedef VEC(u64) index_words;

/* The first word is theirs: they set and check it, to tell whether the result has changed. */
int index_file__write(struct reader *reader, index_words *words);
int index_file__read(struct reader *reader, index_words *words);
