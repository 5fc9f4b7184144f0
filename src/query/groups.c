#include "query/groups.h"

#include <string.h>

long groups__add_key(struct groups *groups, const void *key, size_t size)
{
    size_t count = groups__count(groups), value_size = groups->value_size;

    if (vec_reserve(&groups->values, (count + 1) * value_size))
        return -ENOMEM;
    long number = pool__add(&groups->keys, key, size);

    if ((size_t)number == count && value_size) {
        memset(groups__value(groups, count), 0, value_size);
        groups->values.count += value_size;
    }
    return number < 0 ? fail_memory() : number;
}

static const char *name_if(bool wanted, const char *name)
{
    return wanted && name && *name ? name : NULL;
}

static void add_container(struct group *key, u32 by, const struct task_record *task)
{
    bool all = by & (BY_CONTAINER | BY_PROCESS | BY_TID | BY_THREAD | BY_TITLE);

    key->container = name_if(all, task->container);
    key->pod = name_if(all || by & BY_POD, task->pod);
    key->namespace = name_if(all || by & (BY_POD | BY_NAMESPACE), task->namespace);
}

static void add_task(struct group *key, u32 by, const struct task_record *task)
{
    if (by & (BY_PROCESS | BY_TID | BY_THREAD))
        key->pid = task->pid;
    if (by & (BY_PROCESS | BY_PROGRAM | BY_TID | BY_THREAD | BY_TITLE))
        key->process = task->process;
    if (by & (BY_TITLE | BY_ROLE))
        key->title = by & BY_TITLE ? task->title : task__role(task);
    if (by & (BY_TID | BY_THREAD))
        key->tid = task->tid;
    if (by & (BY_TARGET | BY_PROGRAM))
        key->task_flags = task->flags & TASK_TARGET;
    if (by & BY_THREAD) {
        key->thread = task->thread;
        key->task_flags = task->flags;
    }
    if (by & BY_CGROUP)
        key->cgroup = task->cgroup;
    add_container(key, by, task);
}

static void add_file(struct group *key, u32 by, const struct file_record *file)
{
    if (by & (BY_FILE | BY_FILE_NAME))
        key->file = by & BY_FILE ? file->path : file__name(file);
    if (by & BY_DIRECTORY && *file__directory(file))
        key->directory = file__directory(file);
}

static void add_frame(struct group *key, u32 by, const struct frame_record *frame)
{
    bool by_code = by & BY_FRAME & ~BY_MODULE;
    bool by_address = by & BY_SITE ? !*frame->source : by_code && !*frame->function;

    if (by & BY_MODULE || by_address)
        key->module = frame->module;
    if (by_address)
        key->address = frame->address;
    if (by_code)
        key->function = frame->function;
    if (by & (BY_LINE | BY_SITE)) {
        key->source = frame->source;
        key->line = frame->line;
    }
}

long groups__add(struct groups *groups, const struct group_member *member)
{
    const u32 by = groups->by;
    const struct frame_record *frame = !(by & BY_FRAME) ? NULL : member->frame ?: stack__site(member->stack);
    struct group key = {
        .stack = by & BY_STACK ? member->stack : NULL,
        .kernel_stack = by & BY_KERNEL_STACK ? member->kernel_stack : NULL,
        .disk = by & BY_DISK ? member->disk : NULL,
        .loop = by & BY_LOOP ? member->loop : 0,
        .bucket = member->bucket,
        .host = member->host,
        .cause = by & BY_CAUSE ? member->cause : 0,
        .basis = by & BY_CAUSE ? member->basis : 0,
        .op = by & BY_OP ? member->op : 0,
        .call = by & BY_CALL ? member->call : 0,
        .syscall = by & BY_SYSCALL ? member->syscall : 0,
    };

    if (member->task)
        add_task(&key, by, member->task);
    if (member->file && *member->file->path)
        add_file(&key, by, member->file);
    if (frame)
        add_frame(&key, by, frame);
    if (frame && !member->frame && by & BY_LINE && (member->stack->via || member->stack->caller))
        key.beside = (member->stack->via ?: member->stack->caller)->function;
    return groups__add_key(groups, &key, sizeof(key));
}

void *groups__get(struct groups *groups, const struct group_member *member)
{
    long number = groups__add(groups, member);

    if (number < 0)
        return NULL;
    while (groups->examples.count <= (size_t)number) {
        if (vec_push(&groups->examples, (struct group_example){0}))
            return NULL;
    }
    struct group_example *example = &groups->examples.items[number];

    *example = (struct group_example){task__later(example->task, member->task), member->file};
    return groups__value(groups, number);
}

void *groups__find(const struct groups *groups, const struct group *key)
{
    long number = pool__find(&groups->keys, key, sizeof(*key));

    return number < 0 ? NULL : groups__value(groups, number);
}

void groups__free(struct groups *groups)
{
    pool__free(&groups->keys);
    vec_free(&groups->values);
    vec_free(&groups->examples);
}
