/* Measures how fast each socket's CPUs can read its DRAM. */
#pragma once

struct writer;

/* Loads every CPU that platio may use, one socket at a time, and records each socket's peak. */
int peak__measure(const char *sysfs, struct writer *writer);
