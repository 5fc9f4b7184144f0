# shellcheck shell=bash
# What the scripts share. Sourcing it enters the top of the checkout.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
PLATIO_BUILD=$(realpath -m "${PLATIO_BUILD:-build}")
# Debian's Python, which is the one that has Debian's pytest.
PYTHON=/usr/bin/python3
export PLATIO_BUILD PYTHON PYTHONDONTWRITEBYTECODE=1 PATH=$PATH:/usr/sbin:/sbin

say() {
    printf '\n== %s\n' "$*"
}

die() {
    echo "$0: $*" >&2
    exit 1
}

# Runs a command as root, with the variables that steer the tests.
as_root() {
    local name kept=()
    for name in "${!PLATIO_@}" PYTHONDONTWRITEBYTECODE PATH; do
        kept+=("$name=${!name}")
    done
    if ((EUID == 0)); then
        env "$@"
    elif command -v sudo >/dev/null; then
        sudo env "${kept[@]}" "$@"
    else
        die "this needs root, and sudo is not installed: run it as root"
    fi
}

# Prints the package names in the given lists, which may have comments.
listed_packages() {
    sed 's/#.*//' "$@" | xargs -n1
}

# configure.ac names the package of each dependency, as the last argument of its check.
build_packages() {
    printf '%s\n' autoconf automake gcc libc6-dev make pkg-config
    sed -n 's/^PLATIO_NEED_.*\[\([^][]*\)\])$/\1/p' configure.ac
}

# Installs those of the packages on standard input that are missing.
install_packages() {
    local wanted missing
    wanted=$(sort -u)
    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here. Going on as if these were installed: ${wanted//$'\n'/ }" >&2
        return
    fi
    # shellcheck disable=SC2016 # dpkg-query expands these
    mapfile -t missing < <(dpkg-query -Wf '${db:Status-Status} ${Package}\n' |
        sed -n 's/^installed //p' | sort -u | comm -13 - <(echo "$wanted"))
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}"
    as_root apt-get update -qq || echo "Some package lists could not be updated; going on." >&2
    as_root DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "${missing[@]}" >/dev/null
}

# build FOLDER [CONFIGURE-OPTION...]: configures again only if the folder lacks one of the options.
build() {
    local folder=$1 top=$PWD option current
    shift
    [[ -f configure ]] || autoreconf --install 2>&1 | sed '/: installing /d'
    if [[ -f $folder/Makefile ]]; then
        current=$("$folder/config.status" --config)
        for option; do
            [[ $current == *"$option"* || ! -f $folder/Makefile ]] ||
                make -s -C "$folder" distclean >/dev/null
        done
    fi
    mkdir -p "$folder"
    [[ -f $folder/Makefile ]] || (cd "$folder" && "$top/configure" --quiet "$@") || return
    make -s -C "$folder" -j"$(nproc)" V=0 "${MAKE_TARGET:-all}" | sed -E '/^  (CC|CCLD|AR|GEN) /d'
}

# unit_tests FOLDER: leaves a log of each test program, which scripts/tally reads.
unit_tests() {
    find "$1" -name '*.trs' -delete
    make -s -C "$1" -j"$(nproc)" check VERBOSE=1 | sed -E '/^(  CC|#|=|PASS:)/d'
}

# run_pytest REPORT [ARGUMENT...]: writes a JUnit report. Selecting no test is not a failure.
# A test that missed a time or a completion gets a second try, which scripts/tally names.
run_pytest() {
    local again=${1%.xml}.again.xml status=0 missed
    rm -f "$1" "$again"
    as_root "$PYTHON" -m pytest -q -rfE --junitxml="$1" "${@:2}" || status=$?
    ((status == 1)) || return $((status == 5 ? 0 : status))
    mapfile -t missed < <("$PYTHON" scripts/tally --list-second-tries "$1")
    ((${#missed[@]})) || return 1
    say "A second try for ${#missed[@]} of the tests"
    as_root "$PYTHON" -m pytest -q -rfE --junitxml="$again" "${missed[@]}" || return
    "$PYTHON" scripts/tally "$1" >/dev/null
}

# Tests of one file stay in one process, since they share recordings and guests.
parallel_tests() {
    run_pytest "$PLATIO_BUILD/parallel.xml" -n "$(($(nproc) < 4 ? 2 : 4))" --dist loadfile \
        -m 'not alone' "$@"
}

lone_tests() {
    run_pytest "$PLATIO_BUILD/alone.xml" -m alone "$@"
}
