/* Durations, sizes and counts as people type and read them. */
#pragma once

#include "base/types.h"

/* "5ms", "1.5s", "2m". A bare number counts in `bare_unit_ns`; with 0 there it is refused. */
int units__parse_duration(const char *text, s64 bare_unit_ns, s64 *ns);
/* "4096", "64k", "1.5GiB". Every prefix is a power of 1024. */
int units__parse_size(const char *text, u64 *bytes);
/* A whole decimal number from `low` to `high`. */
int units__parse_integer(const char *text, s64 low, s64 high, s64 *value);

/* Returned by value, so that printf("%s", units__duration(ns).text) needs no buffer. */
struct units_text {
    char text[32];
};

struct units_text units__duration(s64 ns);   /* "1.25 ms" */
struct units_text units__size(double bytes); /* "4 KiB", "1.50 MiB" */
struct units_text units__count(u64 count);   /* "12,345" */
