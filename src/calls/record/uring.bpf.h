/* io_uring operations, keyed by the address of the kernel's request. Needs Linux 6.0's layout. */
#pragma once

#include "calls/record/operations.bpf.h"
#include "calls/record/syscalls.bpf.h"

#define REQ_F_FIXED_FILE (1 << 0)
#define REQ_F_CQE_SKIP (1 << 6)
#define REGISTERED_FILE_FLAGS 7ULL /* in the low bits of its address */
#define MAX_LINKED_REQUESTS 32     /* that are searched for an open */

struct io_rsrc_node___calls {
    unsigned long file_ptr;
} CORE;

struct io_rsrc_data___calls {
    unsigned int nr;
    struct io_rsrc_node___calls **nodes;
} CORE;

struct io_file_table___calls {
    u64 *files;                       /* until Linux 6.12 */
    struct io_rsrc_data___calls data; /* since */
} CORE;

struct io_submit_link___calls {
    struct io_kiocb___calls *head;
} CORE;

struct io_submit_state___calls {
    struct io_submit_link___calls link;
} CORE;

struct io_ring_ctx___calls {
    struct io_file_table___calls file_table;
    unsigned int nr_user_files;
    struct io_submit_state___calls submit_state;
} CORE;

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
    struct io_ring_ctx___calls *ctx;
    struct io_kiocb___calls *link;
} CORE;

/* Each of the following lies at the start of the request. */
struct kiocb___calls {
    s64 ki_pos;
    int ki_flags; /* the RWF_... that hold, among others */
} CORE;

struct io_rw___calls {
    struct kiocb___calls kiocb;
    u64 addr;
    u32 len, flags;
} CORE;

struct io_sync___calls {
    s64 len, off;
    int flags;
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
        u32 file_slot;                                                                             \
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
    struct io_mkdir___##flavour {                                                                  \
        int dfd;                                                                                   \
        type filename;                                                                             \
    } CORE;                                                                                        \
    struct io_xattr___##flavour {                                                                  \
        type filename;                                                                             \
    } CORE;                                                                                        \
    struct io_link___##flavour {                                                                   \
        int old_dfd, new_dfd;                                                                      \
        type oldpath;                                                                              \
        type newpath;                                                                              \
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

#define URING_NAME(request, type, field)                                                           \
    kernel_load((request) + (KHAS(struct type##___plain, field)                                    \
                                 ? KOFFSET(struct type##___plain, field)                           \
                                 : KOFFSET(struct type##___wrapped, field)),                       \
                8)
#define URING_PATH(request, type, dfd, field)                                                      \
    ((struct uring_path){KREAD((struct type##___plain *)(request), dfd),                           \
                         URING_NAME(request, type, field)})

INLINE struct uring_path uring_first_path(u64 request, u32 call)
{
    switch (call) {
    case CALL_OPEN:
    case CALL_CLOSE:
        return URING_PATH(request, io_open, dfd, filename);
    case CALL_STAT:
        return URING_PATH(request, io_statx, dfd, filename);
    case CALL_UNLINK:
        return URING_PATH(request, io_unlink, dfd, filename);
    case CALL_MKDIR:
        return URING_PATH(request, io_mkdir, dfd, filename);
    case CALL_LINK:
        return URING_PATH(request, io_link, old_dfd, oldpath);
    case CALL_SYMLINK:
        return URING_PATH(request, io_link, new_dfd, newpath);
    case CALL_XATTR:
        return (struct uring_path){AT_FDCWD, URING_NAME(request, io_xattr, filename)};
    default:
        return URING_PATH(request, io_rename, old_dfd, oldpath);
    }
}

/* A struct filename starts with a pointer to its text. */
INLINE u64 uring_path_id(struct uring_path path)
{
    return typed_path_id(path.fd, kernel_load(path.filename, 8), true);
}

/* For a close, `request` is the open whose file it closes. */
GLOBAL int uring_read_paths(u64 request)
{
    struct hook_state *state = hook_state(HOOK_SUBMIT);

    if (!state || !call_config.follows_uring)
        return 0;
    struct call_record *call = &state->event.call;
    struct uring_path path = uring_first_path(request, call->call);

    call->file = uring_path_id(path);
    if (call->call == CALL_RENAME)
        call->new_file = uring_path_id(URING_PATH(request, io_rename, new_dfd, newpath));
    else if (call->call == CALL_LINK)
        call->new_file = uring_path_id(URING_PATH(request, io_link, new_dfd, newpath));
    if (!call->file && (call->call == CALL_STAT || call->call == CALL_LINK))
        describe_file(HOOK_SUBMIT, (u64)probe_fd_file(path.fd));
    return 0;
}

/* Slots of registered files count from 1. Returns the struct file, or 0. */
GLOBAL u64 uring_registered_file(u64 request, u32 slot)
{
    if (!call_config.follows_uring)
        return 0;
    struct io_ring_ctx___calls *ring = KREAD((struct io_kiocb___calls *)request, ctx);
    u64 place = (u64)(slot - 1) * sizeof(u64), file = 0;

    if (KHAS(struct io_file_table___calls, files)) {
        if (slot <= KREAD(ring, nr_user_files))
            file = guarded_word((u64)KREAD(ring, file_table.files) + place);
    } else if (KHAS(struct io_file_table___calls, data) &&
               slot <= KREAD(ring, file_table.data.nr)) {
        u64 node = guarded_word((u64)KREAD(ring, file_table.data.nodes) + place);

        file = guarded_word(node + KOFFSET(struct io_rsrc_node___calls, file_ptr));
    }
    return file & ~REGISTERED_FILE_FLAGS;
}

/* The open that will fill the slot, among the requests that this one is linked to; or 0. */
GLOBAL u64 uring_linked_open(u64 request, u32 slot)
{
    if (!call_config.follows_uring)
        return 0;
    struct io_kiocb___calls *linked =
        KREAD(KREAD((struct io_kiocb___calls *)request, ctx), submit_state.link.head);
    u64 found = 0;

    for (int i = 0; i < MAX_LINKED_REQUESTS && linked; i++, linked = KREAD(linked, link)) {
        u32 opcode = KREAD(linked, opcode);

        if (opcode < URING_RULES &&
            call_config.uring[opcode & (URING_RULES - 1)].call == CALL_OPEN &&
            KREAD((struct io_open___plain *)linked, file_slot) == slot)
            found = (u64)linked;
    }
    return found;
}

INLINE void uring_read_range(struct call_record *call, u64 request, u32 file_flags, bool vector,
                             u32 waits_if)
{
    if (call__moves_data(call->call)) {
        struct io_rw___calls *rw = (void *)request;

        call->offset = KREAD(rw, kiocb.ki_pos);
        call->size = KREAD(rw, len);
        if (vector)
            call->size = iovec_bytes(KREAD(rw, addr), call->size);
        call->result = call->size;
        u32 flags = KREAD(rw, flags);

        if (flags & (RWF_DSYNC | RWF_SYNC))
            call->flags |= CALL_SYNCED;
        if (call->call == CALL_WRITE && write_appends(file_flags, flags))
            call->offset = NO_OFFSET;
    } else if (call->call == CALL_SYNC || call->call == CALL_ALLOCATE) {
        call->offset = KREAD((struct io_sync___calls *)request, off);
        call->size = KREAD((struct io_sync___calls *)request, len);
        if (waits_if && !(KREAD((struct io_sync___calls *)request, flags) & waits_if))
            call->call = CALL_WRITEBACK;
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

    if (operation_find(key)) { /* the last one at this address, whose end went unseen */
        if (!thorough)
            return false;
        end_operation(HOOK_SUBMIT, key, 0, 0);
    }
    if (!state || opcode >= URING_RULES || !rule->action)
        return true;
    if (!thorough && (!call__moves_data(rule->call) || rule->is_vectored || flags & REQ_F_CQE_SKIP))
        return false;
    clear_operation(state, rule);
    u64 with_paths = rule->action == ACTION_PLAIN ? 0 : key;
    u32 slot = 0;

    if (thorough && rule->call == CALL_CLOSE) {
        fd = KREAD((struct io_close___calls *)key, fd);
        slot = KREAD((struct io_close___calls *)key, file_slot);
        with_paths = slot ? uring_linked_open(key, slot) : 0;
    }
    /* A registered file is not looked up until the operation runs. */
    if (!with_paths && !(flags & REQ_F_FIXED_FILE))
        file = examine_file(state, HOOK_SUBMIT,
                            slot ? (void *)uring_registered_file(key, slot) : probe_fd_file(fd),
                            thorough);
    if (thorough && with_paths)
        uring_read_paths(with_paths);
    else if (!put_file(&state->event, file))
        return !file.unknown;
    uring_read_range(&state->event.call, key, file.flags, thorough && rule->is_vectored,
                     thorough ? rule->waits_if : 0);
    struct thread *thread = thorough ? need_thread() : find_thread();

    if (!thread || (!thorough && !add_known_caller(&state->event.call, thread)))
        return thorough;
    if (thorough)
        add_caller(&state->event.call, thread, HOOK_SUBMIT);
    struct operation *operation = begin_operation(state, thread, key, fd, file.identity);

    if (operation) {
        operation->cookie = KREAD(request, cqe.user_data);
        operation->fixed_file = rule->action == ACTION_PLAIN && flags & REQ_F_FIXED_FILE;
        operation->only_failure = thorough && flags & REQ_F_CQE_SKIP;
    }
    return true;
}

INLINE void uring_name_fixed_file(struct call_event *event, struct file_facts file)
{
    event->call.file = file.id;
    event->call.flags &= file.flags | ~(CALL_HAS_OFFSET | CALL_ON_DEVICE);
    event->call.flags |= file.flags & ~CALL_HAS_OFFSET;
    event->region_shift = file.region_shift;
}

/* Where a finished transfer began, or -1. Only local file systems move on after direct I/O. */
GLOBAL s64 uring_final_offset(u64 key, u32 flags, s64 bytes)
{
    if (!call_config.follows_uring || (flags & (CALL_DIRECT | CALL_ON_DEVICE)) == CALL_DIRECT)
        return -1;
    struct inode *inode = KREAD(KREAD((struct io_kiocb___calls *)key, file), f_inode);
    u32 type = KREAD(inode, i_mode) & MODE_TYPE;

    if (type != MODE_REGULAR && type != MODE_BLOCK)
        return -1;
    return KREAD((struct io_rw___calls *)key, kiocb.ki_pos) - bytes;
}

/* An append, or a transfer at the descriptor's position, has its place only once it has run. */
INLINE void uring_place_late(struct call_record *call, u64 key, s64 result)
{
    if (!call__moves_data(call->call))
        return;
    if (call->call == CALL_WRITE && KREAD((struct io_rw___calls *)key, kiocb.ki_flags) & RWF_APPEND)
        call->flags &= ~(CALL_HAS_OFFSET | CALL_PATTERNS);
    if (call->flags & CALL_HAS_OFFSET || result <= 0)
        return;
    call->offset = uring_final_offset(key, call->flags, result);
    call->flags |= (s64)call->offset < 0 ? 0 : CALL_HAS_OFFSET;
}

/* Unless it is `thorough`, it returns false for a file that is yet to be learnt. */
INLINE bool uring_completed(struct operation *operation, u64 key, const bool thorough)
{
    struct io_kiocb___calls *request = (void *)key;
    struct hook_state *state = hook_state(HOOK_COMPLETE);

    if (!operation || !state || operation->cookie != KREAD(request, cqe.user_data))
        return true;
    struct call_event *event = &operation->event;
    s64 now_ns = bpf_ktime_get_ns(), result = KREAD(request, cqe.res);

    /* A success is that of a later request at the same address, whose submission went unseen. */
    if (operation->only_failure && result >= event->call.result)
        return true;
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
    uring_place_late(&event->call, key, result);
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
    return call_config.follows_uring && uring_completed(operation_find(key), key, true);
}
