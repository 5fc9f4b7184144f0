/*
 * Attaches a BPF program that does nothing to the entry and the exit of every system call, until
 * its input ends. This is the least that any tool pays to time calls from tracepoints.
 */
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static long attach(const char *tracepoint)
{
    static const struct bpf_insn nothing[] = {{BPF_ALU64 | BPF_MOV | BPF_K}, {BPF_JMP | BPF_EXIT}};
    union bpf_attr load = {.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT,
                           .insn_cnt = 2,
                           .insns = (__u64)nothing,
                           .license = (__u64) "GPL"};
    long program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
    struct {
        __u64 name;
        __u32 program, zero;
    } open = {(__u64)tracepoint, (__u32)program, 0};

    return program < 0 ? -1 : syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &open, sizeof(open));
}

int main(void)
{
    if (attach("sys_enter") < 0 || attach("sys_exit") < 0) {
        perror("cannot attach");
        return 1;
    }
    puts("attached");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
