/*
 * Gives tasks the names of their containers, and makes targets of chosen containers as they start.
 * A thread of its own reads the runtimes' files, since they may lie on the very disk that stalls. A
 * task is written at once, with a short id if need be, and again when the name is found.
 */
#pragma once

#include "platform/container.h"
#include "platform/processes.h"
#include "result/records/definitions.h"

struct containers;
struct probe;
struct writer;

/* `probe` may be NULL, and must outlive them. */
int containers__open(struct writer *writer, struct probe *probe, struct containers **containers);
/* Waits a little for the last names. Accepts NULL. */
void containers__close(struct containers *containers);

/* Adds a task to the result, with the container that its cgroup belongs to. */
void containers__write_task(struct containers *containers, struct task_record task);

/*
 * Adds the processes of the chosen containers that run now, and has the probe follow later ones.
 * It reads the runtimes' files itself. `choice` must outlive the containers.
 */
int containers__follow(struct containers *containers, const struct container_choice *choice,
                       struct process_list *members);
/* Whether any container has been chosen so far. */
bool containers__has_targets(struct containers *containers);
