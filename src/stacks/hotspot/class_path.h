/* Finds the jar or folder that a class came from, and its source file near that. */
#pragma once

#include "stacks/hotspot/jars.h"
#include "stacks/hotspot/methods.h"

struct class_files {
    const char *module, *source; /* NULL where none was found */
};

struct class_path {
    const struct target_root *root;
    struct jars jars;
    struct idmap classes; /* from a hash of the names of a class and its source to class_files */
    u32 pid;
};

#define CLASS_PATH(root) ((struct class_path){root, JARS, IDMAP(struct class_files)})

/* Leaves it empty, and ready for use. Its texts are those of `methods`, and go with them. */
void class_path__free(struct class_path *path);
/* Gives a function its module and the full path of its source, once, if they can be found. */
void class_path__place(struct class_path *path, struct methods *methods,
                       struct java_function *function);
