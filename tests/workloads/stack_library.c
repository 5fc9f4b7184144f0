/* A library for stack_shapes. Built with different NAMEs of one length, its code is the same. */
#ifndef NAME
#define NAME unnamed
#endif

static __attribute__((noinline, noipa)) void NAME(void (*reader)(long), long block)
{
    reader(block);
    __asm__ volatile("");
}

void enter(void (*reader)(long), long block)
{
    NAME(reader, block);
    __asm__ volatile("");
}
