/*
 * Finds the current thread's innermost frame. CPython's own thread-local is clear while the GIL is
 * released, as it is during I/O, so the thread's state is looked for in the interpreters' lists.
 */
#pragma once

#include "stacks/python/memory.bpf.h"
#include "stacks/task.bpf.h"

#define PYTHON_THREAD_SLOTS 8192
#define PYTHON_SEARCH_BATCH 32 /* its square is the most threads that are looked at */
/* pthread_self() is the thread pointer on x86-64, and a little below it on arm64. */
#define PYTHON_PTHREAD_BYTES (UNWIND_ARM64 ? 4096 : 1)
#define PYTHON_STRANGER_SHIFT 27 /* a thread without a state is looked for every 2^this ns */

PROBE_MAP(shared_python_threads, ARRAY, struct cached_id, PYTHON_THREAD_SLOTS, 0);

/* If the state is the current thread's and has a frame, that becomes the next; else returns false.
 */
GLOBAL int python_try_thread(u32 level, u64 thread)
{
    struct python_work *work = map_at(&shared_python_work, level);

    if (!work)
        return false;
    const struct python_layout *layout = &work->process.layout;
    u64 id = python_word(thread + layout->thread_id);

    /* arm64 learns a new program's thread pointer only when its first thread leaves the CPU. */
    if (!id || (work->thread_pointer - id >= PYTHON_PTHREAD_BYTES &&
                !(UNWIND_ARM64 && work->is_alone && !python_word(thread + layout->thread_next))))
        return false;
    /* A thread also owns, without frames, the states that it has made for threads yet to start. */
    u64 frame = python_word(thread + layout->thread_frame);

    if (layout->minor == 11 || layout->minor == 12)
        frame = python_word(frame + layout->c_frame_frame);
    work->has_state = true;
    work->next_frame = frame;
    return frame != 0;
}

/* Returns true if the search goes on. */
GLOBAL int python_search_step(u32 level)
{
    struct python_work *work = map_at(&shared_python_work, level);

    if (!work)
        return false;
    const struct python_layout *layout = &work->process.layout;

    if (work->thread) {
        if (python_try_thread(level, work->thread))
            return false;
        work->thread = python_word(work->thread + layout->thread_next);
        return true;
    }
    if (!work->interpreter)
        return false;
    work->thread = python_word(work->interpreter + layout->interpreter_threads);
    work->interpreter = python_word(work->interpreter + layout->interpreter_next);
    return true;
}

GLOBAL int python_search_batch(u32 level)
{
#pragma nounroll
    for (int i = 0; i < PYTHON_SEARCH_BATCH; i++)
        if (!python_search_step(level))
            return false;
    return true;
}

/* Sets the work area's next frame, or returns false. `place` stands for the thread's registers. */
GLOBAL int python_find_frame(u32 level, u64 place)
{
    struct python_work *work = map_at(&shared_python_work, level);

    if (!work)
        return false;
    u64 newest = python_word(work->process.runtime + work->process.layout.runtime_interpreters);

    if (!newest)
        return false;
    work->thread_pointer = stack_thread_pointer();
    work->is_alone = UNWIND_ARM64 && stack_live_threads() == 1;
    u64 key = hash_add(work->serial, kernel_tid());
    u64 known = id_cache_find(&shared_python_threads, PYTHON_THREAD_SLOTS, key);

    /* A thread that has gone on into a newer interpreter has its innermost frames there. */
    if (known && python_word(known + work->process.layout.thread_interpreter) == newest &&
        python_try_thread(level, known))
        return true;
    /* Libraries have threads of their own, each of which would search to the end every time. */
    u64 stranger = hash_add(hash_add(key, place), bpf_ktime_get_ns() >> PYTHON_STRANGER_SHIFT);

    if (id_cache_find(&shared_python_threads, PYTHON_THREAD_SLOTS, stranger))
        return false;
    work->interpreter = newest;
    work->thread = work->has_state = work->next_frame = 0;
#pragma nounroll
    for (int i = 0; i < PYTHON_SEARCH_BATCH && python_search_batch(level); i++)
        ;
    if (work->next_frame)
        id_cache_put(&shared_python_threads, PYTHON_THREAD_SLOTS, key, work->thread);
    else if (!work->has_state)
        id_cache_put(&shared_python_threads, PYTHON_THREAD_SLOTS, stranger, true);
    return work->next_frame != 0;
}
