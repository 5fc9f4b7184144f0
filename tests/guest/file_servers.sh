# shellcheck shell=sh
# A guest's own NFS and SMB servers, on its loopback device. $SERVERS is where they are unpacked.

server_program() {
    LD_LIBRARY_PATH=$SERVERS/usr/lib/x86_64-linux-gnu:$SERVERS/lib/x86_64-linux-gnu \
        PATH=$SERVERS/usr/sbin:$SERVERS/sbin:$PATH "$@"
}

# serve_nfs NAME...: exports a new file system in memory at /run/served/NAME for each.
serve_nfs() {
    ip link set lo up
    load -a nfsd sch_netem
    # The servers want an account, their settings and their state where the root is read-only.
    mkdir -p /run/etc /run/etc.work /run/rpcbind
    load overlay
    mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc.work etc /etc
    echo _rpc:x:901:901::/run/rpcbind:/bin/false >>/etc/passwd
    echo "127.0.0.1 localhost" >/etc/hosts
    cp "$SERVERS/etc/netconfig" "$SERVERS/etc/services" "$SERVERS/etc/protocols" /etc
    mount -t tmpfs state /var/lib
    mkdir -p /var/lib/nfs/sm /var/lib/nfs/sm.bak /var/lib/nfs/v4recovery
    touch /var/lib/nfs/etab /var/lib/nfs/rmtab
    mount -t nfsd nfsd /proc/fs/nfsd
    # Delegations would be returned at times that no test chooses.
    echo 0 >/proc/sys/fs/leases-enable
    mkdir /run/served
    mount -t tmpfs served /run/served
    echo "/run/served 127.0.0.1(ro,fsid=0,no_subtree_check,no_root_squash)" >/etc/exports
    number=0
    for name; do
        mkdir "/run/served/$name" "/run/$name"
        mount -t tmpfs "$name" "/run/served/$name"
        echo "/run/served/$name 127.0.0.1(rw,fsid=$((number += 1)),no_subtree_check,no_root_squash)"
    done >>/etc/exports
    server_program rpcbind
    server_program exportfs -r
    server_program rpc.mountd
    server_program rpc.statd --no-notify
    start_nfsd
    echo Y >/proc/fs/nfsd/v4_end_grace || true
}

start_nfsd() {
    server_program rpc.nfsd --grace-time 10 --lease-time 90 4
}

# mount_nfs NAME VERSION [OPTIONS]: at /run/NAME.
mount_nfs() {
    load "nfsv${2%.*}"
    case $2 in
    3) source=/run/served/$1 options=mountproto=tcp ;;
    *) source=/$1 options=clientaddr=127.0.0.1 ;;
    esac
    mount -i -t nfs -o "vers=$2,addr=127.0.0.1,$options${3:+,$3}" "127.0.0.1:$source" "/run/$1"
}

# impair_network HOW...: as netem takes it, such as "loss 100%".
impair_network() {
    tc qdisc replace dev lo root netem "$@"
}

heal_network() {
    tc qdisc del dev lo root
}

# mount_smb NAME: a folder that serve_nfs made, at /run/NAME. $SAMBA has its own libraries.
mount_smb() {
    # The kernel cannot load what it needs by itself, and some of these are built in.
    load -q -a aes_generic cmac ccm gcm ctr ghash ecb md4 md5 sha512 nls_utf8 || true
    load cifs
    mount -t tmpfs logs /var/log
    mount -t tmpfs cache /var/cache
    mkdir -p /var/lib/samba/private /var/log/samba /var/cache/samba /run/samba
    printf '%s\n' "[global]" "map to guest = bad user" "guest account = root" "load printers = no" \
        "interfaces = 127.0.0.1" "smb ports = 445" "[$1]" "path = /run/served/$1" \
        "guest ok = yes" "read only = no" >/run/smb.conf
    libraries=$SAMBA/usr/lib/x86_64-linux-gnu
    "$SAMBA/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" \
        --library-path "$libraries/samba:$libraries:$SAMBA/lib/x86_64-linux-gnu" \
        "$SAMBA/usr/sbin/smbd" -s /run/smb.conf
    eventually grep -qs ':01BD ' /proc/net/tcp # port 445
    mount -i -t cifs -o ip=127.0.0.1,vers=3.0,sec=none,user=,pass= "//127.0.0.1/$1" "/run/$1"
}
