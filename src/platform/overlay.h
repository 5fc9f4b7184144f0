/* The folders that an overlay is made of. */
#pragma once

#include "platform/mounts.h"

bool overlay__is_one(const struct mount_entry *mount);
/*
 * Calls `visit` with a path on the file system of each layer that can be found from here, until it
 * returns an error. Inside a container, that is at most the top layer.
 */
int overlay__each_layer(const struct mounts *mounts, const struct mount_entry *overlay,
                        int (*visit)(void *context, const char *path), void *context);
/* The same with the paths that its mounter gave, none of which is touched. */
int overlay__each_layer_as_given(const struct mount_entry *overlay,
                                 int (*visit)(void *context, const char *path), void *context);
