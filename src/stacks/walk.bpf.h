/* Steps through the frames of a live stack, with the rules that platio has loaded. */
#pragma once

#include "stacks/memo.bpf.h"
#include "stacks/rules.bpf.h"
#include "stacks/step.h"

#define STACK_NEEDS_COPY (-2)
#define STACK_OTHER_STEP (-3) /* from native code to sites, or back */
#define STACK_IN_NO_RANGE (-4)
#define STACK_BATCHES (2 * UNWIND_MAX_FRAMES / STACK_BATCH)

/* Leaves the word in the work area. */
GLOBAL int stack_read_for_step(u32 level, u64 address)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    return work && stack_read(work, address, &work->word);
}

/* A step has many of these, whose paths older verifiers would check in every combination. */
INLINE bool unwind_read(struct unwind_cursor *cursor, u64 address, u64 *word)
{
    struct stack_work *work = (void *)cursor;

#ifdef PROBE_RECENT
    return stack_read(work, address, word);
#else
    if (!stack_read_for_step(work->level, address))
        return false;
    *word = work->word;
    return true;
#endif
}

INLINE struct unwind_site *stack_find_site(u64 key)
{
    struct unwind_site *site = map_at(&shared_stack_sites, key & (STACK_SITES - 1));

    if (site && site->key != key)
        site = map_at(&shared_stack_sites, (key ^ 1) & (STACK_SITES - 1));
    return site && site->key == key ? site : NULL;
}

/* Begins the sites of a walk. Returns false if platio has not said where the counters are. */
GLOBAL int stack_read_counters(u32 level)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work)
        return false;
    struct unwind_site *site = stack_find_site(site_key(work->owner, SITE_OF_PROCESS, 0));

    if (!site)
        return false;
    __builtin_memcpy(work->memo.counters_at, site->watched_at, sizeof(site->watched_at));
    work->memo.counters = stack_read_pair(work->memo.counters_at[0], work->memo.counters_at[1]);
    work->first.counters = work->memo.counters;
    work->hash = hash_add(work->hash, counted_unloads(work->memo.counters));
    return true;
}

INLINE bool stack_guard_holds(struct stack_work *work, struct unwind_site *site, u64 guard)
{
    u32 new_code = counted_code(work->first.counters);

    if (!guard || (new_code && site->checked == new_code))
        return true;
    if (stack_read_pair(site->watched_at[0], site->watched_at[1]) != guard)
        return false;
    site->checked = new_code;
    /* With no counter, nothing would tell a memo that the code has been replaced. */
    work->memo.count += (stack_at_most(new_code, 0) & 1) * (STACK_MEMO_SLOTS + 1);
    return true;
}

/* Adds one frame of generated code, or leaves the next to stack_step. Returns as that does. */
GLOBAL int stack_step_site(u32 level)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work)
        return STACK_SHED;
    u64 address = unwind_address(&work->cursor);
    u64 key = site_key(work->owner, address, work->cursor.after_call);
    struct unwind_site *site = stack_find_site(key);

    if (!site) {
        work->owner = 0;
        return work->frames == work->site_wanted_at ? STACK_NEEDS_COPY : STACK_OTHER_STEP;
    }
    work->site = *site;
    barrier();
    /* platio may have been writing it. */
    if (site->key != key || site->guard != work->site.guard ||
        !stack_guard_holds(work, site, work->site.guard))
        return STACK_NEEDS_COPY;
    int end = unwind_enter_site(&work->cursor, &work->site, work->site_words);
    u64 at = work->frames, words = work->site.words & 3;

    barrier_var(at);
    if (end != UNWIND_MORE || at > SITE_MAX_PAYLOAD_WORDS - 2 - SITE_WORDS)
        return end == UNWIND_MORE ? STACK_TOO_DEEP : end;
    u64 *frame = &work->payload[at];

    frame[0] = address | SITE_FRAME | (u64)work->cursor.after_call << SITE_AFTER_CALL_SHIFT |
               words << SITE_WORDS_SHIFT;
    __builtin_memcpy(frame + 1, work->site_words, sizeof(work->site_words));
    work->hash = hash_add(hash_add(hash_add(work->hash, frame[0]), frame[1]), frame[2]);
    frame[1 + words] = work->first.counters;
    work->frames = at + 1 + words + (work->past_site ^ 1);
    work->past_site = work->urgent = true;
    barrier();
    return unwind_leave_site(&work->cursor, &work->site);
}

/* Adds one frame, or leaves it to stack_step_site. Returns as unwind_step, or STACK_NEEDS_COPY. */
GLOBAL int stack_step(u32 level)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work)
        return STACK_SHED;
    u64 address = unwind_address(&work->cursor);
    int number = stack_rule_number(&work->code_map, address);

    if (number == STACK_NO_RANGE)
        return STACK_IN_NO_RANGE;
    struct unwind_rule *rule = map_at(&shared_stack_rules, number);

    if (!rule)
        return STACK_NEEDS_COPY;
    if (rule->kind == UNWIND_BY_SITE) {
        work->owner = number;
        work->site_wanted_at = work->frames;
        return STACK_OTHER_STEP;
    }
    address = unwind_shown_address(&work->cursor, rule);
    work->payload[work->frames++ & (STACK_PAGE_BYTES / sizeof(u64) - 1)] = address;
    work->hash = hash_add(work->hash, address);
    return unwind_step(&work->cursor, rule);
}

/* Code that is also writable begins no epoch, so only platio can say that none lies there. */
GLOBAL int stack_end_in_no_range(u32 level)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    return work && work->frames &&
                   stack_find_site(site_key(work->code_map.layout, unwind_address(&work->cursor),
                                            SITE_OF_NO_CODE))
               ? STACK_UNKNOWN_CODE
               : STACK_NEEDS_COPY;
}

/* Returns UNWIND_MORE, or why there can be no walk. */
GLOBAL int stack_begin_walk(u32 level)
{
    struct stack_settings *settings = map_at(&shared_stack_settings, 0);
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work || !settings)
        return STACK_SHED;
    work->first.counters = 0;
    struct code_map *code_map = map_at(&shared_stack_code_maps, work->event.pid);

    if (!code_map)
        return STACK_NEEDS_COPY;
    work->code_map = *code_map;
    if (work->code_map.epoch != work->event.epoch ||
        code_map_expired(&work->code_map, settings->ranges_written))
        return STACK_NEEDS_COPY;
    work->cursor = (struct unwind_cursor){.now = work->first};
    work->hash = hash_add(STACK_EVENT_USER, work->code_map.layout);
    work->frames = work->past_site = work->owner = 0;
    work->level = level;
    work->memo.count = 0;
    work->memo.counters = 0;
    return UNWIND_MORE;
}

GLOBAL int stack_step_batch(u32 level)
{
    struct stack_work *work = map_at(&shared_stack_work, level);
    int end = UNWIND_MORE;

    if (!work)
        return STACK_SHED;
    if (work->frames >=
        (work->past_site ? SITE_MAX_PAYLOAD_WORDS - STACK_BATCH : UNWIND_MAX_FRAMES))
        return STACK_TOO_DEEP;
    if (work->owner) {
        if (!work->past_site && !stack_read_counters(level))
            return STACK_NEEDS_COPY;
#pragma nounroll
        for (int i = 0; i < STACK_BATCH && end == UNWIND_MORE; i++)
            end = stack_step_site(level);
    } else {
#pragma nounroll
        for (int i = 0; i < STACK_BATCH && end == UNWIND_MORE; i++)
            end = stack_step(level);
    }
    if (end == STACK_IN_NO_RANGE)
        return stack_end_in_no_range(level);
    return end == STACK_OTHER_STEP ? UNWIND_MORE : end;
}

/* Each change between native and generated code cuts a batch short. */
INLINE int stack_walk(u32 level)
{
    int end = stack_begin_walk(level);

#pragma nounroll
    for (int i = 0; i < STACK_BATCHES && end == UNWIND_MORE; i++)
        end = stack_step_batch(level);
    return end == UNWIND_MORE ? STACK_TOO_DEEP : end;
}
