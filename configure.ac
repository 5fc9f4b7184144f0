AC_PREREQ([2.69])
AC_INIT([platio], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_SRCDIR([src/base/error.h])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_CANONICAL_HOST

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg.m4 is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG

PLATIO_NEED_PROGRAM([CLANG], [clang clang-19 clang-18 clang-17 clang-16 clang-15 clang-14], [clang])
PLATIO_NEED_PROGRAM([BPFTOOL], [bpftool], [bpftool])
PLATIO_NEED_MODULE([libbpf >= 1.1], [libbpf-dev])
PLATIO_NEED_MODULE([libelf], [libelf-dev])
PLATIO_NEED_MODULE([libdw], [libdw-dev])
PLATIO_NEED_MODULE([libzstd], [libzstd-dev])
PLATIO_NEED_MODULE([zlib], [zlib1g-dev])
PLATIO_NEED_MODULE([libpci], [libpci-dev])
PLATIO_NEED_MODULE([sqlite3], [libsqlite3-dev])
PLATIO_NEED_MODULE([smartcols], [libsmartcols-dev])
PLATIO_NEED_MODULE([mount], [libmount-dev])
PLATIO_NEED_MODULE([ncursesw], [libncurses-dev])
PLATIO_NEED_MODULE([jansson], [libjansson-dev])
PLATIO_NEED_MODULE([capstone], [libcapstone-dev])
PLATIO_NEED_MODULE([icu-i18n icu-uc], [libicu-dev])
PLATIO_NEED_LIBRARY([pfm], [pfm_initialize], [libpfm4-dev])
PLATIO_NEED_LIBRARY([csv], [csv_init], [libcsv-dev])
PLATIO_NEED_LIBRARY([iberty], [cplus_demangle], [libiberty-dev])
PLATIO_REPORT_MISSING
dnl Debian keeps this header in a folder; Fedora and RHEL do not.
AC_CHECK_HEADERS([libiberty/demangle.h demangle.h], [have_demangle=yes; break], [],
                 [#define HAVE_DECL_BASENAME 1])
AS_IF([test -z "$have_demangle"],
      [AC_MSG_ERROR([demangle.h is missing: install libiberty-dev, or binutils-devel on Fedora])])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
PKG_CHECK_MODULES([FUSE], [fuse3], [have_fuse=yes], [have_fuse=no])
AS_IF([test $have_cmocka = no], [AC_MSG_WARN([the unit tests need the package libcmocka-dev])])
AS_IF([test $have_fuse = no], [AC_MSG_WARN([the slow test disk needs the package libfuse3-dev])])
AM_CONDITIONAL([HAVE_CMOCKA], [test $have_cmocka = yes])
AM_CONDITIONAL([HAVE_FUSE], [test $have_fuse = yes])

AS_CASE([$host_cpu], [x86_64], [BPF_ARCH=x86], [aarch64], [BPF_ARCH=arm64],
        [AC_MSG_ERROR([platio runs on x86-64 and arm64, not on $host_cpu])])
AC_SUBST([BPF_ARCH])
dnl clang's BPF target does not search the multiarch folder that holds asm/types.h on Debian.
dnl clang 16 and later cannot name that folder.
multiarch=`$CC -print-multiarch 2>/dev/null`
AS_IF([test -z "$multiarch"], [multiarch=$host_cpu-linux-gnu])
AC_SUBST([BPF_INCLUDES], ["-idirafter /usr/include/$multiarch"])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
      [AC_SUBST([SANITIZE], ["-fsanitize=address,undefined -fno-sanitize-recover=all"])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
