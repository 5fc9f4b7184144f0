#include "collect/job/job.h"

#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/pool.h"
#include "base/units.h"
#include "base/user.h"
#include "result/directory.h"

/* Names of environment variables. mpirun inside a Slurm job leaves Slurm's too, so it is first. */
static const struct launcher {
    const char *name;
    const char *rank, *size, *local_size;
    const char *needs; /* NULL, or another that must be set */
} launchers[] = {
    {"Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"MPICH", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", "MPI_LOCALNRANKS"},
    /* A batch script has a SLURM_PROCID too, but is not in a step. */
    {"Slurm", "SLURM_PROCID", "SLURM_NTASKS", NULL, "SLURM_STEP_ID"},
    {"PMI", "PMI_RANK", "PMI_SIZE"},
    {"PMIx", "PMIX_RANK"},
};

/* Each of these is the same for all ranks of one job on one host. */
static const char *const job_variables[] = {
    "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PMI_JOBID", "PMI_KVSNAME",
    "SLURM_JOB_ID",   "SLURM_STEP_ID",
};

static bool read_number(const char *variable, u32 *number)
{
    const char *text = variable ? getenv(variable) : NULL;
    s64 value;

    if (!text || units__parse_integer(text, 0, INT32_MAX, &value))
        return false;
    *number = value;
    return true;
}

/* Slurm lists the ranks on this host. */
static u32 count_slurm_tasks(void)
{
    const char *list = getenv("SLURM_GTIDS");
    u32 count = list && *list;

    for (; count && *list; list++)
        count += *list == ',';
    return count;
}

static u64 hash_text(u64 hash, const char *text)
{
    return hash_add(hash, text ? hash_bytes(text, strlen(text)) : 0);
}

/* MPICH's Hydra names no job, but one proxy on each host made every rank's PMI socket. */
static pid_t pmi_proxy(void)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    u32 fd;

    if (!read_number("PMI_FD", &fd) || getsockopt((int)fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
        return 0;
    return peer.pid;
}

static u64 hash_job(void)
{
    pid_t proxy = pmi_proxy();
    bool named = proxy;
    u64 hash = proxy;

    for (size_t i = 0; i < ARRAY_SIZE(job_variables); i++) {
        named |= getenv(job_variables[i]) != NULL;
        hash = hash_text(hash, getenv(job_variables[i]));
    }
    /* With nothing else to go by, ranks of one job are those that one process started. */
    return named ? hash : hash_add(hash, getppid());
}

static int name_channel(const struct collect_options *options, struct job *job)
{
    char path[PATH_MAX] = "";
    struct stat here = {0};
    int err = options->result_dir ? result_dir__expand(options->result_dir, NULL, path) : 0;

    if (!err && path[0] != '/' && stat(".", &here))
        err = fail_errno("cannot open the current directory");
    const u64 parts[] = {hash_job(),  geteuid(),   user__invoking().uid,
                         here.st_dev, here.st_ino, options->analysis};

    job->channel = hash_text(hash_bytes(parts, sizeof(parts)), path);
    return err;
}

int job__detect(const struct collect_options *options, struct job *job)
{
    /* The DPDK library is handed to a command by the process that records it. */
    if (!options->command || collect_options__attaches(options) || options->dpdk)
        return 0;
    for (const struct launcher *from = launchers; from < launchers + ARRAY_SIZE(launchers);
         from++) {
        *job = (struct job){.launcher = from->name};
        if (!read_number(from->rank, &job->rank) || (from->needs && !getenv(from->needs)))
            continue;
        read_number(from->size, &job->size);
        if (!read_number(from->local_size, &job->local_size))
            job->local_size = count_slurm_tasks();
        if (job->size == 1)
            return 0;
        int err = name_channel(options, job);

        return err ? err : 1;
    }
    return 0;
}
