#!/busybox sh
# shellcheck shell=dash
# A guest's first process: mounts the host's folders, runs the steps and powers off.
set -e
/busybox mkdir -p /bin /dev /new
/busybox --install -s /bin
export PATH=/bin
mount -t devtmpfs dev /dev

# The host takes silence for a lockup. Nothing comes in, so `read` is a sleep without a fork.
exec 3<&0
while :; do
    # shellcheck disable=SC3045 # busybox has it
    read -r -t 5 _ <&3 || echo alive
done &

for module in /modules/*; do
    insmod "$module"
done

share() {
    mkdir -p "$2"
    mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$3" "$1" "$2"
}

share root /new ro,cache=loose
mount -t devtmpfs dev /new/dev
mount -t proc proc /new/proc
mount -t sysfs sys /new/sys
mount -t debugfs debug /new/sys/kernel/debug
mount -t tracefs trace /new/sys/kernel/tracing
mount -t cgroup2 cgroup /new/sys/fs/cgroup
mount -t tmpfs run /new/run
# Unpacking the host's debug information of libc would add seconds to each collection.
[ ! -d /new/usr/lib/debug ] || mount -t tmpfs empty /new/usr/lib/debug
share kernel /new/run/kernel ro,cache=loose
share share /new/run/share rw,cache=loose
mkdir /new/run/tmp

# Steps work in memory, which is quick and behaves as a local file system does.
cp -a /new/run/share/bin /new/run/share/steps /new/run
read -r limit </new/run/share/limit
while read -r step; do
    status=0
    # shellcheck disable=SC2016 # the inner shell expands it
    timeout -s KILL "$limit" env -i PATH=/run/bin:/usr/bin:/usr/sbin:/bin:/sbin HOME=/run/tmp \
        TMPDIR=/run/tmp /busybox chroot /new /bin/sh -c 'cd "$0" && exec sh -e script' \
        "/run/steps/$step" </dev/null >"/new/run/steps/$step/output" 2>&1 || status=$?
    echo "$status" >"/new/run/steps/$step/status"
    echo "step $step: status $status at $(cut -d' ' -f1 /new/proc/uptime) s"
done </new/run/share/order

find /new/run/steps \( -type s -o -type p \) -exec rm {} +
cp -r /new/run/steps /new/run/share
touch /new/run/share/finished
umount /new/run/share
poweroff -f
