#include "dpdk/record/arch.h"

#include <elf.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>

#include "base/error.h"

/* Not a valid mode, so that rt_sigreturn leaves the thread's alternate stack as it is. */
#define KEEP_ALTERNATE_STACK (SS_ONSTACK | SS_DISABLE)

/* Returns the set's size. */
static long get_set(pid_t tid, long set, void *bytes, size_t size)
{
    struct iovec vector = {bytes, size};

    if (ptrace(PTRACE_GETREGSET, tid, set, &vector))
        return fail_errno("cannot read the registers of thread %d", tid);
    return (long)vector.iov_len;
}

int arch__get_registers(pid_t tid, struct user_regs_struct *registers)
{
    long size = get_set(tid, NT_PRSTATUS, registers, sizeof(*registers));

    if (size < 0)
        return (int)size;
    return size == sizeof(*registers) ? 0 : fail(-ENOTSUP, "it is a 32-bit program");
}

static int set_registers(pid_t tid, struct user_regs_struct *registers)
{
    if (ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){registers, sizeof(*registers)}))
        return fail_errno("cannot set the registers of thread %d", tid);
    return 0;
}

#ifdef __x86_64__

#include <cpuid.h>

#define RED_ZONE 128
#define REGSET_SHADOW_STACK 0x204
#define CONTEXT_AT 8     /* after the return address */
#define FLOATING_AT 1032 /* after the context, and a multiple of 64 plus 8 */
#define LEGACY_BYTES 512 /* the FXSAVE area */
#define SOFTWARE_AT 464  /* its last bytes, where the kernel describes what follows */
#define XSAVE_HEADER_END 576

const u8 sigreturn_code[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};

bool arch__has_shadow_stack(pid_t tid)
{
    u64 pointer;

    return get_set(tid, REGSET_SHADOW_STACK, &pointer, sizeof(pointer)) > 0;
}

/*
 * Returns the size. It covers only the features in use: ptrace gives room for all of the CPU's,
 * which is more than rt_sigreturn accepts from a thread that never asked for AMX.
 */
static long save_floating_point(pid_t tid, u8 *area, size_t room)
{
    struct _fpx_sw_bytes software = {FP_XSTATE_MAGIC1, .xstate_size = XSAVE_HEADER_END};
    const u32 end_mark = FP_XSTATE_MAGIC2;
    long got = get_set(tid, NT_X86_XSTATE, area, room & ~63UL);

    if (got < XSAVE_HEADER_END) {
        got = get_set(tid, NT_PRFPREG, area, LEGACY_BYTES);
        memset(area + SOFTWARE_AT, 0, LEGACY_BYTES - SOFTWARE_AT);
        return got;
    }
    memcpy(&software.xstate_bv, area + LEGACY_BYTES, sizeof(software.xstate_bv));
    for (u32 feature = 2, size, offset, unused; feature < 64; feature++)
        if (software.xstate_bv >> feature & 1 &&
            __get_cpuid_count(0xd, feature, &size, &offset, &unused, &unused))
            software.xstate_size = MAX(software.xstate_size, offset + size);
    software.xstate_bv |= 3; /* x87 and SSE, which bring MXCSR */
    software.extended_size = software.xstate_size + sizeof(end_mark);
    if (software.xstate_size > got || software.extended_size > room)
        return fail(-ENOTSUP, "this CPU's registers do not fit into a frame");
    memcpy(area + SOFTWARE_AT, &software, sizeof(software));
    memcpy(area + software.xstate_size, &end_mark, sizeof(end_mark));
    return software.extended_size;
}

int arch__make_frame(pid_t tid, const struct user_regs_struct *r, u64 signal_mask, u64 sigreturn,
                     struct signal_frame *frame)
{
    const u64 general[] = {r->r8,
                           r->r9,
                           r->r10,
                           r->r11,
                           r->r12,
                           r->r13,
                           r->r14,
                           r->r15,
                           r->rdi,
                           r->rsi,
                           r->rbp,
                           r->rbx,
                           r->rdx,
                           r->rax,
                           r->rcx,
                           r->rsp,
                           r->rip,
                           r->eflags,
                           r->cs | r->ss << 48};
    ucontext_t context = {.uc_stack.ss_flags = KEEP_ALTERNATE_STACK};
    long floating =
        save_floating_point(tid, frame->bytes + FLOATING_AT, LARGEST_FRAME - FLOATING_AT);

    _Static_assert(CONTEXT_AT + sizeof(context) <= FLOATING_AT, "the context fits");
    _Static_assert(ARRAY_SIZE(general) == REG_CSGSFS + 1, "in the order of gregs");
    if (floating < 0)
        return (int)floating;
    /* XSAVE wants a multiple of 64; a function wants its return address at 16 n + 8. */
    u64 floating_address = (r->rsp - RED_ZONE - floating) & ~63ULL;

    frame->address = floating_address - FLOATING_AT;
    frame->size = FLOATING_AT + floating;
    memcpy(context.uc_mcontext.gregs, general, sizeof(general));
    memcpy(&context.uc_mcontext.fpregs, &floating_address, sizeof(floating_address));
    memcpy(&context.uc_sigmask, &signal_mask, sizeof(signal_mask));
    memcpy(frame->bytes, &sigreturn, sizeof(sigreturn));
    memcpy(frame->bytes + CONTEXT_AT, &context, sizeof(context));
    return 0;
}

/* The seventh argument is the word above the return address: uc_flags, which is 0. */
int arch__set_call(pid_t tid, const struct user_regs_struct *registers,
                   const struct signal_frame *frame, UNUSED u64 sigreturn, u64 function,
                   const u64 arguments[CALL_ARGUMENTS])
{
    struct user_regs_struct call = *registers;

    call.rdi = arguments[0];
    call.rsi = arguments[1];
    call.rdx = arguments[2];
    call.rcx = arguments[3];
    call.r8 = arguments[4];
    call.r9 = arguments[5];
    call.rax = 0;
    call.orig_rax = -1; /* there is no system call to restart */
    call.rsp = frame->address;
    call.rip = function;
    return set_registers(tid, &call);
}

bool arch__left_epoll_wait(const struct user_regs_struct *registers)
{
    return (registers->orig_rax == SYS_epoll_wait || registers->orig_rax == SYS_epoll_pwait) &&
           arch__syscall_result(registers) == -EINTR;
}

u64 arch__stack_pointer(const struct user_regs_struct *registers)
{
    return registers->rsp;
}

long arch__syscall_number(const struct user_regs_struct *registers)
{
    return (long)registers->orig_rax;
}

long arch__syscall_result(const struct user_regs_struct *registers)
{
    return (long)registers->rax;
}

#else

#define REGSET_SHADOW_STACK 0x410
#define SYSCALL_NUMBER 8
#define LINK_REGISTER 30

/* mov x8, #139; svc #0 */
const u8 sigreturn_code[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};

struct kernel_frame {
    siginfo_t info;
    ucontext_t context;
};

bool arch__has_shadow_stack(pid_t tid)
{
    u64 state[3] = {0}; /* the first word has the enabled features */

    return get_set(tid, REGSET_SHADOW_STACK, state, sizeof(state)) > 0 && state[0] & 1;
}

/* A system call has already discarded what SVE holds beyond these registers. */
int arch__make_frame(pid_t tid, const struct user_regs_struct *registers, u64 signal_mask,
                     UNUSED u64 sigreturn, struct signal_frame *frame)
{
    struct kernel_frame saved = {.context.uc_stack.ss_flags = KEEP_ALTERNATE_STACK};
    struct fpsimd_context floating = {{FPSIMD_MAGIC, sizeof(floating)}};
    mcontext_t *context = &saved.context.uc_mcontext;
    struct user_fpsimd_struct vectors;
    long got = get_set(tid, NT_PRFPREG, &vectors, sizeof(vectors));

    if (got < 0)
        return (int)got;
    floating.fpsr = vectors.fpsr;
    floating.fpcr = vectors.fpcr;
    memcpy(floating.vregs, vectors.vregs, sizeof(floating.vregs));
    memcpy(context->__reserved, &floating, sizeof(floating));
    memcpy(context->regs, registers->regs, sizeof(context->regs));
    context->sp = registers->sp;
    context->pc = registers->pc;
    context->pstate = registers->pstate;
    memcpy(&saved.context.uc_sigmask, &signal_mask, sizeof(signal_mask));
    frame->size = sizeof(saved);
    frame->address = (registers->sp - sizeof(saved)) & ~15ULL;
    memcpy(frame->bytes, &saved, sizeof(saved));
    return 0;
}

int arch__set_call(pid_t tid, const struct user_regs_struct *registers,
                   const struct signal_frame *frame, u64 sigreturn, u64 function,
                   const u64 arguments[CALL_ARGUMENTS])
{
    struct user_regs_struct call = *registers;

    memcpy(call.regs, arguments, CALL_ARGUMENTS * sizeof(arguments[0]));
    call.regs[LINK_REGISTER] = sigreturn;
    call.sp = frame->address;
    call.pc = function;
    return set_registers(tid, &call);
}

bool arch__left_epoll_wait(const struct user_regs_struct *registers)
{
    return registers->regs[SYSCALL_NUMBER] == SYS_epoll_pwait &&
           arch__syscall_result(registers) == -EINTR;
}

u64 arch__stack_pointer(const struct user_regs_struct *registers)
{
    return registers->sp;
}

long arch__syscall_number(const struct user_regs_struct *registers)
{
    return (long)registers->regs[SYSCALL_NUMBER];
}

long arch__syscall_result(const struct user_regs_struct *registers)
{
    return (long)registers->regs[0];
}

#endif

const size_t sigreturn_code_size = sizeof(sigreturn_code);
