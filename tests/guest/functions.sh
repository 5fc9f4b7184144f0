# shellcheck shell=sh
# What every step in a guest can call. Disks go by their kernel names, without /dev/.

# A guest has no udev.
export DM_DISABLE_UDEV=1 MDADM_NO_UDEV=1

load() {
    modprobe -d /run/kernel -C /dev/null "$@"
}

# collect_local ANALYSIS ...: records the disks, but not the guest's root, which is a remote mount.
collect_local() {
    analysis=$1 && shift
    platio collect "$analysis" -k remote-mounts=false "$@"
}

# Ends the step in a way that skips its tests, if this kernel was built without the module.
need_module() {
    load -n -q "$1" || { echo "needs a guest kernel with $1" && exit 77; }
}

# Runs a command until it succeeds, for at most a minute.
eventually() {
    tries=0
    until "$@"; do
        [ $((tries += 1)) -lt 600 ] || { echo "gave up on: $*" >&2 && return 1; }
        sleep 0.1
    done
}

# Prints the name of the disk whose serial number (for SCSI, whose model) starts with the text.
find_disk() {
    for disk in /sys/block/*; do
        [ -e "/dev/${disk##*/}" ] || continue
        for file in "$disk/serial" "$disk/device/serial" "$disk/device/model"; do
            [ -e "$file" ] || continue
            label=
            read -r label <"$file" || true
            case $label in "$1"*) echo "${disk##*/}" && return ;; esac
        done
    done
    return 1
}

# disk_named TEXT MODULE...
disk_named() {
    text=$1 && shift
    load -a "$@"
    eventually find_disk "$text"
}

# null_disk [SETTING=VALUE...]: prints the name of a new 64 MiB null_blk disk that keeps its data.
null_disk() {
    if [ ! -d /sys/kernel/config/nullb ]; then
        load null_blk nr_devices=0
        mount -t configfs config /sys/kernel/config
    fi
    # Newer kernels name the disk after its folder; older ones number the disks in turn.
    number=0
    while [ -d /sys/kernel/config/nullb/nullb$number ]; do number=$((number + 1)); done
    mkdir /sys/kernel/config/nullb/nullb$number
    for setting in size=64 memory_backed=1 "$@" power=1; do
        echo "${setting#*=}" >"/sys/kernel/config/nullb/nullb$number/${setting%%=*}" || return
    done
    echo "nullb$number"
}

# mapped_disk NAME SECTORS TARGET...: prints the name of a new device-mapper disk.
mapped_disk() {
    load dm_mod
    mapping=$1 && shift
    dmsetup create "$mapping" --table "0 $*" || return
    dmsetup mknodes "$mapping"
    dmsetup info -c --noheadings -o blkdevname "$mapping"
}

# raid_disk NUMBER LEVEL DISK DISK: prints the name of a new md disk with 64 KiB chunks.
# It has no superblock, so md adds no I/O of its own.
raid_disk() {
    load "raid$2"
    chunk=
    [ "$2" = 1 ] || chunk=-c64
    mdadm --build "/dev/md$1" -q -l"$2" -n2 $chunk --assume-clean "/dev/$3" "/dev/$4" >&2 || return
    : <"/dev/md$1" # the first open looks for partitions
    echo "md$1"
}

# save_stats FILE: the kernel's counters of every disk, hidden ones included.
save_stats() {
    grep -H . /sys/class/block/*/stat >"$1"
}
