/*
 * A marker is a file in a result that lets platio remove that result later. It holds the name that
 * platio gave the folder, so a result that the user has renamed or copied is the user's.
 */
#pragma once

#include <sys/types.h>

#define SAVED_MARKER "saved-by-platio"
#define LIVE_MARKER "replaced-at-restart"
/* In a live result, while it holds an incident that is still to be saved. */
#define UNSAVED_FILE "unsaved-incident"

/* A new private file that belongs to the folder's owner. Returns its descriptor. */
int marker__create(int dir_fd, const char *marker, const char *text);
/* Returns the descriptor of a plain file that root, `uid` or this process's user owns; or -1. */
int marker__read(int dir_fd, const char *marker, uid_t uid, char *text, size_t size);
/* A folder in `parent_fd`, unless it is a link; or -1. */
int marker__open_folder(int parent_fd, const char *name);
/* Removes the files that platio makes in a result, the marker last; and the folder, if empty. */
int marker__remove_result(int parent_fd, const char *name, int dir_fd, const char *marker);
/* Fails with -EEXIST if `to` is taken. Sets no message. */
int marker__rename(int parent_fd, const char *from, const char *to);
