/* An RPC's command is its place in a map that holds the kernel's own name for it. */
#pragma once

#include "result/records/block.h"

#define NFS_PROCEDURES 256 /* at most, in one version of a program */
#define NFS_VERSIONS 8
#define NFS_COMMANDS (3 * NFS_VERSIONS * NFS_PROCEDURES) /* of NFS, its locks and its ACLs */

struct nfs_command {
    char name[COMMAND_NAME_BYTES];
} __attribute__((aligned(8)));
