/* Growable arrays. A zeroed VEC is empty; growing may move its items. */
#pragma once

#include <stdlib.h>

#include "base/error.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

int vec__grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size);

/* These three return 0 or -ENOMEM, and evaluate `vec` more than once. */
#define vec_reserve(vec, wanted)                                                                   \
    ((vec)->items && (size_t)(wanted) <= (vec)->capacity                                           \
         ? 0                                                                                       \
         : vec__grow(&(vec)->items, &(vec)->capacity, wanted, sizeof(__typeof__(*(vec)->items))))
#define vec_push(vec, ...)                                                                         \
    (vec_reserve(vec, (vec)->count + 1)                                                            \
         ? -ENOMEM                                                                                 \
         : ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, 0))
#define vec_append(vec, source, n)                                                                 \
    (vec_reserve(vec, (vec)->count + (n)) ? -ENOMEM                                                \
                                          : (vec__copy((vec)->items + (vec)->count, source,        \
                                                       (n) * sizeof(__typeof__(*(vec)->items))),   \
                                             (vec)->count += (n), 0))

static inline void vec__copy(void *to, const void *from, size_t bytes)
{
    if (bytes)
        __builtin_memcpy(to, from, bytes);
}

/* vec_each(item, &vec) visits a pointer to each item. */
#define vec_each(item, vec)                                                                        \
    for (__typeof__(*(vec)->items) *(item) = (vec)->items;                                         \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define vec_sort(vec, compare)                                                                     \
    ((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), compare)  \
                  : (void)0)

size_t vec__lower_bound(const void *items, size_t count, size_t item_size, const void *key,
                        int (*compare)(const void *, const void *));

/* In a sorted VEC, the position of the first item that is not less than the key. */
#define vec_lower_bound(vec, compare, ...)                                                         \
    vec__lower_bound((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)),                \
                     &(__VA_ARGS__), compare)

/* Removes the first n items. */
#define vec_drop_front(vec, n)                                                                     \
    ((n) ? (void)__builtin_memmove((vec)->items, (vec)->items + (n),                               \
                                   ((vec)->count -= (n)) * sizeof(__typeof__(*(vec)->items)))      \
         : (void)0)

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
