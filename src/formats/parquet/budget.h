/* Keeps what monitor has written for one host within a size. */
#pragma once

#include "formats/parquet/folder.h"

/*
 * Removes monitor's oldest files until the rest take at most `most_bytes`, and tells what they do
 * take. The files of one name go together, so the tables stay in step. The newest name stays.
 */
int budget__enforce(const struct parquet_folder *folder, const char *host, u64 most_bytes,
                    u64 *kept_bytes);
