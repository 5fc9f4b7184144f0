dnl Dependency checks that gather every missing package, so that one run names them all.

dnl PLATIO_NEED_PROGRAM(VARIABLE, NAMES, PACKAGE)
AC_DEFUN([PLATIO_NEED_PROGRAM], [
  AC_ARG_VAR([$1], [path of $3])
  AC_PATH_PROGS([$1], [$2], [], [$PATH:/usr/sbin:/sbin])
  AS_IF([test -z "$$1"], [platio_missing="$platio_missing $3"])])

dnl PLATIO_NEED_MODULE(PKG-CONFIG-MODULE, PACKAGE)
AC_DEFUN([PLATIO_NEED_MODULE], [
  AC_MSG_CHECKING([for $1])
  PKG_CHECK_EXISTS([$1],
    [AC_MSG_RESULT([yes])
     DEPS_CFLAGS="$DEPS_CFLAGS `$PKG_CONFIG --cflags-only-I "$1" | sed 's/^-I/-isystem /; s/ -I/ -isystem /g'`"
     DEPS_LIBS="$DEPS_LIBS `$PKG_CONFIG --libs "$1"`"],
    [AC_MSG_RESULT([no])
     platio_missing="$platio_missing $2"])])

dnl PLATIO_NEED_LIBRARY(LIBRARY, FUNCTION, PACKAGE)
AC_DEFUN([PLATIO_NEED_LIBRARY], [
  AC_CHECK_LIB([$1], [$2], [DEPS_LIBS="$DEPS_LIBS -l$1"], [platio_missing="$platio_missing $3"])])

AC_DEFUN([PLATIO_REPORT_MISSING], [
  AS_IF([test -n "$platio_missing"],
        [AC_MSG_ERROR([missing packages (Debian's names). Run: apt-get install$platio_missing])])
  AC_SUBST([DEPS_CFLAGS])
  AC_SUBST([DEPS_LIBS])])
