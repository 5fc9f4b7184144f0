#include "calls/report/call_groups.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

/* The slot for the pool's text about `address`. NULL when out of memory. */
static const char **known_text(struct call_groups *groups, const void *address)
{
    groups->known_texts.value_size = sizeof(const char *);
    return idmap__put(&groups->known_texts, (uintptr_t)address);
}

static int share_text(struct call_groups *groups, const char *text, const char **shared)
{
    const char **known = known_text(groups, text);

    if (known && !*known)
        *known = pool__text(&groups->texts, text);
    *shared = known ? *known : NULL;
    return *shared ? 0 : -ENOMEM;
}

/* Without debugging information, each calling instruction is a line of its own. */
static int share_line(struct call_groups *groups, const struct frame_record *site,
                      struct call_group *key)
{
    const char **known = known_text(groups, site);
    char text[PATH_MAX + 32];

    if (known && !*known) {
        if (*site->source)
            snprintf(text, sizeof(text), "%s:%u", site->source, site->line);
        else
            snprintf(text, sizeof(text), "%s+0x%llx", site->module, site->address);
        *known = pool__text(&groups->texts, text);
    }
    key->line = known ? *known : NULL;
    return key->line ? share_text(groups, site->function, &key->function) : -ENOMEM;
}

static int make_key(struct call_groups *groups, const struct call_subject *subject,
                    struct call_group *key)
{
    const struct frame_record *site =
        groups->by & BY_LINE && subject->stack ? stack__site(subject->stack) : NULL;
    int err = site ? share_line(groups, site, key) : 0;

    if (!err && groups->by & BY_FILE && subject->file)
        err = share_text(groups, subject->file->path, &key->file);
    if (!err && groups->by & (BY_PROCESS | BY_THREAD) && subject->task) {
        key->pid = subject->task->pid;
        key->tid = groups->by & BY_THREAD ? subject->task->tid : 0;
        err = share_text(groups, subject->task->process, &key->process);
    }
    key->stack = groups->by & BY_STACK ? subject->stack : NULL;
    key->call = groups->by & BY_CALL ? subject->call : 0;
    key->syscall = groups->by & BY_SYSCALL ? subject->syscall : 0;
    return err;
}

void *call_groups__get(struct call_groups *groups, const struct call_subject *subject, u64 bucket)
{
    struct call_group key = {.host = subject->host, .bucket = bucket};
    size_t count = call_groups__count(groups), size = groups->value_size;

    if (make_key(groups, subject, &key) || vec_reserve(&groups->values, (count + 1) * size))
        return NULL;
    long number = pool__add(&groups->keys, &key, sizeof(key));

    if (number < 0)
        return NULL;
    if ((size_t)number == count) {
        memset(groups->values.items + count * size, 0, size);
        groups->values.count += size;
    }
    return call_groups__value(groups, number);
}

const struct call_group *call_groups__key(const struct call_groups *groups, size_t number)
{
    return pool__get(&groups->keys, number, NULL);
}

void *call_groups__value(const struct call_groups *groups, size_t number)
{
    return groups->values.items + number * groups->value_size;
}

void call_groups__free(struct call_groups *groups)
{
    pool__free(&groups->keys);
    pool__free(&groups->texts);
    idmap__free(&groups->known_texts);
    vec_free(&groups->values);
}
