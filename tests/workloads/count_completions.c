/*
 * count_completions BYTES: counts the completions of requests of that size, on any disk, with the
 * simplest BPF program that can. Prints "attached", and the count once its input ends.
 */
#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BYTES_ARGUMENT 2 /* of block_rq_complete */

static int bpf(int command, union bpf_attr *attributes)
{
    long result = syscall(SYS_bpf, command, attributes, sizeof(*attributes));

    if (result < 0) {
        perror("bpf");
        exit(1);
    }
    return (int)result;
}

int main(int argc, char **argv)
{
    static union bpf_attr create = {
        .map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = 8, .max_entries = 1};
    static union bpf_attr load, attach, read;
    __u64 count = 0;
    __u32 key = 0;

    if (argc != 2)
        return 2;
    int map = bpf(BPF_MAP_CREATE, &create), bytes = (int)strtol(argv[1], NULL, 10);
    const struct bpf_insn code[] = {
        {BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_2, BPF_REG_1, BYTES_ARGUMENT * sizeof(__u64), 0},
        {BPF_JMP32 | BPF_JNE | BPF_K, BPF_REG_2, 0, 4, bytes},
        {BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, map},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, 0, 0, 1},
        {BPF_STX | BPF_XADD | BPF_DW, BPF_REG_1, BPF_REG_2, 0, 0},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };

    load.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    load.insn_cnt = sizeof(code) / sizeof(*code);
    load.insns = (__u64)code;
    load.license = (__u64) "GPL";
    attach.raw_tracepoint.name = (__u64) "block_rq_complete";
    attach.raw_tracepoint.prog_fd = bpf(BPF_PROG_LOAD, &load);
    bpf(BPF_RAW_TRACEPOINT_OPEN, &attach);
    puts("attached");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    read.map_fd = map;
    read.key = (__u64)&key;
    read.value = (__u64)&count;
    bpf(BPF_MAP_LOOKUP_ELEM, &read);
    printf("%llu\n", count);
    return 0;
}
