#include "probe/call_rules.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/mman.h>

#include "probe/new_syscalls.h"

#define RANGE_WAITS (SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WAIT_AFTER)

/* clang-format off */
#define RULE(name, action, call, ...) {ACTION_##action, CALL_##call, SYSCALL_##name, __VA_ARGS__},
#define BY_NUMBER(name, ...) [__NR_##name] = RULE(name, __VA_ARGS__)
#define BY_AIO_OPCODE(name, opcode, ...) [IOCB_CMD_##opcode] = RULE(name, __VA_ARGS__)
#define BY_URING_OPCODE(name, opcode, ...) [opcode] = RULE(name, __VA_ARGS__)
#define SKIP(...)
#ifdef __NR_open
#define IF_PRESENT BY_NUMBER
#else
#define IF_PRESENT SKIP
#endif

const struct call_rule syscall_rules[SYSCALL_RULES] = {
    EACH_SYSCALL(BY_NUMBER, IF_PRESENT, SKIP, SKIP)
    /* These are followed, but do not count themselves. */
    [__NR_io_uring_enter] = {ACTION_BATCH},
    [__NR_io_submit] = {ACTION_AIO_SUBMIT, .size = 2, .vector = 3},
    [__NR_io_getevents] = {ACTION_AIO_REAP, .vector = 4},
    [__NR_io_pgetevents] = {ACTION_AIO_REAP, .vector = 4},
};
const struct call_rule aio_rules[AIO_RULES] = {EACH_SYSCALL(SKIP, SKIP, BY_AIO_OPCODE, SKIP)};
const struct call_rule uring_rules[URING_RULES] = {
    EACH_SYSCALL(SKIP, SKIP, SKIP, BY_URING_OPCODE)
};
/* clang-format on */
