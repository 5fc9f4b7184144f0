/* Chooses between a program for each hook of ext4, xfs and btrfs, and one for each kind of hook. */
#pragma once

struct diskio_bpf;
struct probe;

/* Before loading, once the object has its config. */
void fs_hooks__choose(struct diskio_bpf *bpf);
/* Attaches what probe__attach leaves out. `name` is as for that. */
int fs_hooks__attach(struct probe *probe, struct diskio_bpf *bpf, const char *name);
