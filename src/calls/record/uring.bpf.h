/* io_uring operations, keyed by the address of the kernel's request. Needs Linux 6.0's layout. */
#pragma once

#include "calls/record/operations.bpf.h"
#include "calls/record/syscalls.bpf.h"

#define REQ_F_FIXED_FILE (1 << 0)
#define REQ_F_CQE_SKIP (1 << 6)

struct io_cqe___calls {
    u64 user_data;
    s32 res;
    int fd;
} CORE;

struct io_kiocb___calls {
    struct file *file;
    u8 opcode;
    u32 flags; /* 64 bits wide from Linux 6.9; only the low half is read */
    struct io_cqe___calls cqe;
} CORE;

/* Each of the following lies at the start of the request. */
struct kiocb___calls {
    s64 ki_pos;
} CORE;

struct io_rw___calls {
    struct kiocb___calls kiocb;
    u64 addr;
    u32 len, flags;
} CORE;

struct io_sync___calls {
    s64 len, off;
} CORE;

struct io_ftrunc___calls {
    s64 len;
} CORE;

struct io_close___calls {
    int fd;
    u32 file_slot;
} CORE;

/* A path is a pointer to a struct filename; newer kernels wrap it in a struct of its own. */
struct wrapped_name {
    void *name;
};

#define URING_PATH_STRUCTS(flavour, type)                                                          \
    struct io_open___##flavour {                                                                   \
        int dfd;                                                                                   \
        type filename;                                                                             \
    } CORE;                                                                                        \
    struct io_statx___##flavour {                                                                  \
        int dfd;                                                                                   \
        type filename;                                                                             \
    } CORE;                                                                                        \
    struct io_unlink___##flavour {                                                                 \
        int dfd;                                                                                   \
        type filename;                                                                             \
    } CORE;                                                                                        \
    struct io_rename___##flavour {                                                                 \
        int old_dfd, new_dfd;                                                                      \
        type oldpath;                                                                              \
        type newpath;                                                                              \
    } CORE

URING_PATH_STRUCTS(plain, void *);
URING_PATH_STRUCTS(wrapped, struct wrapped_name);

struct uring_path {
    int fd;
    u64 filename;
};

#define URING_PATH(request, type, dfd, field)                                                      \
    ((struct uring_path){KREAD((struct type##___plain *)(request), dfd),                           \
                         kernel_load((request) + (KHAS(struct type##___plain, field)               \
                                                      ? KOFFSET(struct type##___plain, field)      \
                                                      : KOFFSET(struct type##___wrapped, field)),  \
                                     8)})

/* A struct filename starts with a pointer to its text. */
INLINE u64 uring_path_id(struct uring_path path)
{
    return typed_path_id(HOOK_SUBMIT, path.fd, kernel_load(path.filename, 8), true);
}

GLOBAL int uring_read_paths(u64 request)
{
    struct hook_state *state = hook_state(HOOK_SUBMIT);

    if (!state || !call_config.follows_uring)
        return 0;
    struct call_record *call = &state->event.call;
    struct uring_path path =
        call->call == CALL_OPEN     ? URING_PATH(request, io_open, dfd, filename)
        : call->call == CALL_STAT   ? URING_PATH(request, io_statx, dfd, filename)
        : call->call == CALL_UNLINK ? URING_PATH(request, io_unlink, dfd, filename)
                                    : URING_PATH(request, io_rename, old_dfd, oldpath);

    call->file = uring_path_id(path);
    if (call->call == CALL_RENAME)
        call->new_file = uring_path_id(URING_PATH(request, io_rename, new_dfd, newpath));
    if (!call->file && call->call == CALL_STAT)
        describe_file(HOOK_SUBMIT, (u64)probe_fd_file(path.fd));
    return 0;
}

INLINE void uring_read_range(struct call_record *call, u64 request, bool vector)
{
    if (call__moves_data(call->call)) {
        struct io_rw___calls *rw = (void *)request;

        call->offset = KREAD(rw, kiocb.ki_pos);
        call->size = KREAD(rw, len);
        if (vector)
            call->size = iovec_bytes(KREAD(rw, addr), call->size);
        if (KREAD(rw, flags) & (RWF_DSYNC | RWF_SYNC))
            call->flags |= CALL_SYNCED;
    } else if (call->call == CALL_SYNC || call->call == CALL_ALLOCATE) {
        call->offset = KREAD((struct io_sync___calls *)request, off);
        call->size = KREAD((struct io_sync___calls *)request, len);
    } else if (call->call == CALL_TRUNCATE && KHAS(struct io_ftrunc___calls, len)) {
        call->size = KREAD((struct io_ftrunc___calls *)request, len);
        call->flags &= ~CALL_HAS_OFFSET;
    }
}

/* Unless it is `thorough`, it returns false for all but the simplest, and has then done nothing. */
INLINE bool uring_submitted(u64 key, const bool thorough)
{
    struct io_kiocb___calls *request = (void *)key;
    struct hook_state *state = hook_state(HOOK_SUBMIT);
    u32 opcode = KREAD(request, opcode),
        flags = kernel_load(key + KOFFSET(struct io_kiocb___calls, flags), 4);
    const volatile struct call_rule *rule = &call_config.uring[opcode & (URING_RULES - 1)];
    int fd = KREAD(request, cqe.fd);
    struct file_facts file = {fd + 1, .flags = CALL_HAS_OFFSET | CALL_ON_DEVICE};

    if (find_operation(key)) { /* the last one at this address, whose end went unseen */
        if (!thorough)
            return false;
        end_operation(HOOK_SUBMIT, key, 0, 0);
    }
    if (!state || opcode >= URING_RULES || !rule->action)
        return true;
    if (!thorough && (!call__moves_data(rule->call) || rule->vector || flags & REQ_F_CQE_SKIP))
        return false;
    clear_operation(state, rule);
    if (thorough && rule->call == CALL_CLOSE) {
        struct io_close___calls *close = (void *)key;

        /* Emptying a slot of the registered files is not closing a descriptor. */
        fd = KREAD(close, file_slot) ? -1 : KREAD(close, fd);
    }
    /* A registered file is not looked up until the operation runs. */
    if (rule->action == ACTION_PLAIN && !(flags & REQ_F_FIXED_FILE))
        file = examine_file(state, HOOK_SUBMIT, probe_fd_file(fd), thorough);
    if (thorough && rule->action != ACTION_PLAIN)
        uring_read_paths(key);
    else if (!put_file(&state->event, file))
        return !file.unknown;
    uring_read_range(&state->event.call, key, thorough && rule->vector);
    struct thread *thread = thorough ? need_thread() : find_thread();

    if (!thread || (!thorough && !add_known_caller(&state->event.call, thread, 0)))
        return thorough;
    if (thorough)
        add_caller(&state->event.call, thread, HOOK_SUBMIT);
    struct operation *operation = begin_operation(state, thread, key, fd, file.identity);

    if (operation) {
        operation->cookie = KREAD(request, cqe.user_data);
        operation->fixed_file = rule->action == ACTION_PLAIN && flags & REQ_F_FIXED_FILE;
    }
    if (thorough && flags & REQ_F_CQE_SKIP)
        end_operation(HOOK_SUBMIT, key, 0, 0);
    return true;
}

INLINE void uring_name_fixed_file(struct call_event *event, struct file_facts file)
{
    event->call.file = file.id;
    event->call.flags &= file.flags | ~(CALL_HAS_OFFSET | CALL_ON_DEVICE);
    event->call.flags |= file.flags & ~CALL_HAS_OFFSET;
    event->region_shift = file.region_shift;
}

/* Unless it is `thorough`, it returns false for a file that is yet to be learnt. */
INLINE bool uring_completed(u64 key, const bool thorough)
{
    struct io_kiocb___calls *request = (void *)key;
    struct operation *operation = find_operation(key);
    struct hook_state *state = hook_state(HOOK_COMPLETE);

    if (!operation || !state || operation->cookie != KREAD(request, cqe.user_data))
        return true;
    struct call_event *event = &operation->event;
    s64 now_ns = bpf_ktime_get_ns(), result = KREAD(request, cqe.res);

    if (operation->fixed_file) {
        struct file_facts file = examine_file(state, HOOK_COMPLETE, KREAD(request, file), thorough);

        if (file.unknown)
            return false;
        if (!file.identity) { /* it turns out to be a socket or a pipe */
            drop_operation(state, operation);
            return true;
        }
        uring_name_fixed_file(event, file);
    }
    if (event->call.call == CALL_RENAME && !result)
        probe_paths_changed();
    if (thorough) {
        end_operation(HOOK_COMPLETE, key, now_ns, result);
    } else {
        time_operation(event, now_ns, result);
        send_call(event, count_event(state, HOOK_COMPLETE, event));
        drop_operation(state, operation);
    }
    return true;
}

/* A function, so that its frame and that of the next one are never on the stack together. */
GLOBAL int try_uring_submission(u64 key)
{
    return !call_config.follows_uring || uring_submitted(key, false);
}

GLOBAL int serve_uring_submission(u64 key)
{
    return call_config.follows_uring && uring_submitted(key, true);
}

GLOBAL int serve_uring_completion(u64 key)
{
    return call_config.follows_uring && uring_completed(key, true);
}
