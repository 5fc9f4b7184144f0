/*
 * Follows the title of each target: the start of its argv[0]. No event tells when a program writes
 * there, so the hooks compare the few bytes that decided the title, and cut it anew if they differ.
 * Only a process's own threads can read them; for others, its title is the one that was seen last.
 */
#pragma once

#include "probe/thread.bpf.h"

#define TITLE_SLOTS (1 << 13)
/* A process that counts in its title would get task records without end. */
#define MAX_TITLES 32
#define TITLE_SETTLING_NS NS_PER_MS /* of CPU time */
#define TITLE_SETTLING_FAULTS 4     /* at one instruction, which must then be in a loop */

struct mm_struct___title {
    unsigned long start_stack, arg_start, arg_end;
} CORE;

struct task_struct___title {
    struct {
        u64 sum_exec_runtime;
    } se;
    unsigned long min_flt, maj_flt;
} CORE;

/* How far a thread has come. */
struct progress {
    u64 ran_ns, faults, pc;
};

/* Its writers take no lock. `check` and `hash` expose one that they tore. */
struct title {
    u32 tgid;
    u16 watched;   /* bytes of argv[0] */
    u16 count;     /* of `earlier` */
    u64 check;     /* ties those bytes to `hash` */
    u64 hash;      /* of `text`; 0 if the title is unknown */
    u64 unsettled; /* the hash of a title that may be half written */
    struct progress unsettled_at;
    u16 earlier[MAX_TITLES]; /* parts of hashes */
    u64 text[TITLE_WORDS];
};

PROBE_MAP(shared_titles, ARRAY, struct title, TITLE_SLOTS, 0);

/* It may hold another process's. */
INLINE struct title *title_slot(u32 tgid)
{
    return map_at(&shared_titles, tgid & (TITLE_SLOTS - 1));
}

/* From the end, so that zeroes there make no difference. */
INLINE u64 hash_words(u64 hash, const u64 *words, const int count)
{
#pragma unroll
    for (int i = count - 1; i >= 0; i--)
        hash = hash_add(hash, words[i]);
    return hash;
}

INLINE struct mm_struct___title *title_mm(void)
{
    return (void *)CURRENT(mm);
}

/* An odd hash of the first bytes of argv[0], or 0 if they cannot be read now. */
GLOBAL u64 hash_watched_bytes(u64 size)
{
    const int half = TITLE_WATCHED_BYTES / sizeof(u64) / 2;
    struct mm_struct___title *mm = title_mm();
    u64 words[TITLE_WATCHED_BYTES / sizeof(u64)] = {0}, start = KREAD(mm, arg_start);

    if (!mm || size > sizeof(words) || (USER_READS_LOCK && !on_current_stack(as_number(words))))
        return 0;
    if (start && bpf_probe_read_user(words, size, (void *)start))
        return 0;
    u64 hash = size > sizeof(words) / 2 ? hash_words(0, words + half, half) : 0;

    return hash_words(hash, words, half) | 1;
}

/* Whether argv[0] still ends where exec ended it, so that no argument can be part of it. */
GLOBAL int argv0_keeps_its_end(void)
{
    struct mm_struct___title *mm = title_mm();
    u64 stack[3]; /* argc, and the first two of argv */
    char end[2];

    if (bpf_probe_read_user(stack, sizeof(stack), (void *)KREAD(mm, start_stack)))
        return false;
    u64 next = stack[0] == 1 ? KREAD(mm, arg_end) : stack[2];

    return next > KREAD(mm, arg_start) && next <= KREAD(mm, arg_end) &&
           !bpf_probe_read_user(end, sizeof(end), (void *)next - sizeof(end)) && end[0] && !end[1];
}

/* Returns true once the title has ended. */
GLOBAL int cut_next_byte(u32 level)
{
    struct scratch *scratch = map_at(&shared_scratch, level);

    if (!scratch)
        return true;
    struct title_cut *cut = &scratch->title;
    u64 at = cut->at & (TITLE_BYTES - 1), word;

    if (at % sizeof(word) == 0) {
        if (bpf_probe_read_user(&word, sizeof(word), (void *)KREAD(title_mm(), arg_start) + at)) {
            cut->kept = cut->at = 0; /* as if it were empty, so that the next hook reads it anew */
            return true;
        }
        cut->words[at / sizeof(word)] = word;
    }
    return title_cut__take(cut, ((u8 *)cut->words)[at]);
}

/* Zeroes what was read past `size` bytes, and returns the hash of the rest. */
GLOBAL u64 trim_title(u32 level, u32 size)
{
    struct scratch *scratch = map_at(&shared_scratch, level);

    if (!scratch)
        return 0;
    u64 *words = scratch->title.words;

#pragma nounroll
    for (u64 i = 0; i < TITLE_WORDS; i++) {
        s64 bits = ((s64)size - (s64)(i * sizeof(u64))) * 8;

        words[i] &= bits >= 64 ? ~0ULL : bits <= 0 ? 0 : (1ULL << bits) - 1;
    }
    return hash_words(0, words, TITLE_WORDS);
}

/* Whether the process may go by a title: one that it has had, or one of its first few. */
GLOBAL int admit_title(u32 tgid, u64 hash)
{
    struct title *title = title_slot(tgid);

    if (!title)
        return false;
    u64 count = title->count;

    for (u32 i = 0; i < MAX_TITLES && i < count; i++) {
        if (title->earlier[i] == (u16)hash)
            return true;
    }
    if (count >= MAX_TITLES)
        return false;
    title->earlier[count % MAX_TITLES] = hash;
    title->count = count + 1;
    return true;
}

/*
 * A fault or an interrupt can catch a title half written over the arguments. So outside a system
 * call, a new one counts only when the thread has run on and left it alone.
 */
GLOBAL int title_has_settled(u64 hash)
{
    struct title *title = title_slot(CURRENT(tgid));

    if (!title)
        return false;
    struct task_struct___title *task = (void *)current_task();
    struct progress *first = &title->unsettled_at;
    struct progress now = {KREAD(task, se.sum_exec_runtime),
                           KREAD(task, min_flt) + KREAD(task, maj_flt), regs_pc(probe_user_regs())};

    if (title->unsettled != hash) {
        title->unsettled = hash;
        *first = now;
    }
    return now.ran_ns - first->ran_ns >= TITLE_SETTLING_NS &&
           (now.pc != first->pc || now.faults - first->faults >= TITLE_SETTLING_FAULTS);
}

INLINE bool current_is_in_call(void)
{
    return !(CURRENT(flags) & PF_IO_WORKER) && regs_syscall(probe_user_regs()) >= 0;
}

INLINE void keep_title(struct title *title, u32 level, const struct title_cut *cut)
{
    u32 tgid = CURRENT(tgid);

    title->watched = MAX(MIN(cut->at, TITLE_WATCHED_BYTES), 1);
    trim_title(level, cut->at);
    u64 bytes_hash = hash_words(0, cut->words, TITLE_WATCHED_BYTES / sizeof(u64));
    u64 hash = trim_title(level, cut->kept);

    if (title->tgid != tgid) {
        title->tgid = tgid;
        title->count = 0;
    } else if (hash != title->hash && !current_is_in_call() && !title_has_settled(hash)) {
        title->hash = title->check = 0;
        return;
    }
    if (!hash || !admit_title(tgid, hash))
        hash = 0;
    __builtin_memcpy(title->text, cut->words, sizeof(title->text));
    title->unsettled = 0;
    title->hash = hash;
    title->check = hash_add(bytes_hash | 1, hash);
}

GLOBAL int learn_title(void)
{
    struct title *title = title_slot(CURRENT(tgid));
    u32 level = title ? scratch_claim() : SCRATCH_LEVELS;
    struct scratch *scratch = map_at(&shared_scratch, level);

    if (!title || !scratch)
        return 0;
    /* In mid-exec there are no arguments yet. With none at all, the environment lies there. */
    bool ended = KREAD(title_mm(), arg_end) <= KREAD(title_mm(), arg_start);

    title_cut__begin(&scratch->title, argv0_keeps_its_end());
#pragma nounroll
    for (int i = 0; i < TITLE_BYTES && !ended; i++)
        ended = cut_next_byte(level);
    keep_title(title, level, &scratch->title);
    claim_drop(&scratch->claims);
    return 0;
}

/* For the current process, a target. A thread cannot change its title during a system call. */
INLINE void title_refresh(struct title *title, u32 tgid)
{
    struct thread_note *note = call_note();

    if (note && note->title_read && title->tgid == tgid)
        return;
    u64 bytes_hash = hash_watched_bytes(title->watched);

    if (note)
        note->title_read = bytes_hash;
    if (bytes_hash && (title->tgid != tgid || title->check != hash_add(bytes_hash, title->hash)))
        learn_title();
}

/* The hash of a target's title, or 0. */
INLINE u64 title_hash_of(struct task_struct *task)
{
    u32 tgid = KREAD(task, tgid);
    struct title *title = title_slot(tgid);

    if (!title)
        return 0;
    if (task == current_task())
        title_refresh(title, tgid);
    return title->tgid == tgid ? title->hash : 0;
}

/* Changes once any hook has seen the title of a process change. It reads no user memory. */
INLINE u64 probe_title_stamp(u32 tgid)
{
    const struct title *title = title_slot(tgid);

    return title ? title->hash : 0;
}

INLINE void title_forget(u32 tgid)
{
    struct title *title = title_slot(tgid);

    if (title && title->tgid == tgid)
        title->tgid = 0;
}

/* A child of the current process goes by its title until it sets its own. */
INLINE void title_hand_down(u32 child_tgid)
{
    struct title *own = title_slot(CURRENT(tgid)), *child = title_slot(child_tgid);

    if (!own || !child || !title_hash_of(current_task()))
        return;
    *child = *own;
    child->tgid = child_tgid;
    child->count = 0;
}
