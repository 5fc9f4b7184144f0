# shellcheck shell=bash
# Roots and sources from the Debian mirror in this machine's apt configuration. Needs common.sh.

host_suite() {
    sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

mirror_of() {
    PYTHONPATH=tests/e2e "$PYTHON" -c \
        'import sys, harness.debian; print(harness.debian.mirror_of(sys.argv[1]))' "$1"
}

apt_proxy() {
    local proxy=
    eval "$(apt-config shell proxy Acquire::http::Proxy)"
    echo "${proxy:-${http_proxy-}}"
}

# bootstrap_debian SUITE FOLDER [DEBOOTSTRAP-OPTION...]
bootstrap_debian() {
    local mirror
    [[ ! -e $2 ]] || rmdir "$2" || die "$2 holds something else: remove it, or name another"
    printf '%s\n' debian-archive-keyring debootstrap python3 | install_packages
    mirror=$(mirror_of "$1")
    say "Bootstrapping $1 in $2"
    as_root http_proxy="$(apt_proxy)" unshare --mount --propagation private \
        debootstrap --variant=minbase "${@:3}" "$1" "$2" "$mirror" | tail -n 1
}

# unpack_source PACKAGE FOLDER SUITE...: the newest source in those suites, with Debian's patches.
unpack_source() {
    PYTHONPATH=tests/e2e "$PYTHON" -c 'import sys, harness.debian
architecture, package, folder, *suites = sys.argv[1:]
harness.debian.Archive(architecture, *suites, kind="deb-src").unpack_source(folder, package)' \
        "$(dpkg --print-architecture)" "$@"
}
