/* Puts Java frames in place of a walk's frames of generated code, as far as they make sense. */
#pragma once

#include "stacks/hotspot/class_path.h"
#include "stacks/hotspot/places.h"
#include "stacks/walk.h"

struct java_frames {
    struct places *places;
    struct class_path *class_path;
    struct binary *generated;
    const char *library; /* the path of libjvm.so, which is the module of its stubs */

    VEC(struct raw_frame) frames;
    struct frame_name stub; /* the last walk's, which shows at most one */
};

/* `unloads` is their count when the stack was taken, or 0. Returns false if some were unreadable.
 */
bool java_frames__edit(struct java_frames *java, struct walk *walk, u32 unloads);
