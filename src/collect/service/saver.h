/*
 * The part of --save-on-slow that can block: files, commands and messages. It has a thread of its
 * own, since the disk that it writes to may be the one that stalls.
 */
#pragma once

#include "collect/inherited.h"
#include "collect/service/save_folder.h"
#include "collect/store.h"

struct saver;

struct save_counts {
    u64 unsaved; /* incidents that came too soon after a save */
    u64 saved, failed_saves, failed_commands;
    u64 removed;     /* results, for the budget */
    u64 saved_bytes; /* in --save-dir now */
};

/* Before the store is opened: this sets the last run's result aside. The pointers must outlive it.
 */
int saver__open(const struct collect_options *options, const struct inherited *inherited,
                const struct store *store, struct saver **saver);

/* These do not wait. The first tells of the incident that is to be saved next, or of none. */
void saver__expect(struct saver *saver, const struct incident *incident);
void saver__pass_over(struct saver *saver, const struct incident *incident);
bool saver__is_busy(struct saver *saver);
/* Unless it is busy. Takes over the snapshot; NULL stands for one that could not be taken. */
void saver__save(struct saver *saver, struct snapshot *snapshot, const struct incident *incident);
struct save_counts saver__counts(struct saver *saver);

/* Returns false if it gave up on a save that hangs. Then nothing more is saved. */
bool saver__await_idle(struct saver *saver);
/* Waits for the save that is under way, and a little for commands. */
void saver__stop(struct saver *saver);
/* Accepts NULL. */
void saver__close(struct saver *saver);
