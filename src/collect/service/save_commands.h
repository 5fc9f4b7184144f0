/* --on-save: a command for each saved result. Several may run at once. */
#pragma once

#include "collect/launch.h"
#include "collect/service/save_folder.h"

struct save_command;

/* Set the first two, and zero the rest. */
struct save_commands {
    const char *text; /* NULL for none */
    const struct inherited *inherited;
    VEC(struct save_command *) running;
    u64 failures;
};

/* The command gets a copy of the pin, so the result outlasts it even if platio does not. */
void save_commands__run(struct save_commands *commands, const struct saved_result *saved);
/* Reports those that failed, and kills those that take too long. Returns whether any ended. */
bool save_commands__poll(struct save_commands *commands);
/* Leaves the rest running. */
void save_commands__free(struct save_commands *commands);
