ACLOCAL_AMFLAGS = -I m4

WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wvla -Wstrict-prototypes \
	-Wno-missing-field-initializers $(WERROR)
AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir)/src -isystem src $(DEPS_CFLAGS) \
	-DPKGLIBDIR='"$(pkglibdir)"'
AM_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(SANITIZE)
AM_LDFLAGS = -Wl,--as-needed
ARFLAGS = cr

# Everything but the commands is one archive, which the unit tests link too.
noinst_LIBRARIES = libplatio.a
libplatio_a_SOURCES =
nodist_libplatio_a_SOURCES =
bin_PROGRAMS = platio
platio_SOURCES =
platio_LDADD = libplatio.a $(DEPS_LIBS) -lm

check_PROGRAMS = $(UNIT_TESTS)
noinst_PROGRAMS =
LDADD = libplatio.a $(DEPS_LIBS) $(CMOCKA_LIBS) -lm
TESTS = $(UNIT_TESTS)
dist_doc_DATA = README.md CHANGELOG.md
manualdir = $(docdir)/docs
manual_DATA = $(wildcard $(srcdir)/docs/*.md)
imagesdir = $(manualdir)/images
images_DATA = $(wildcard $(srcdir)/docs/images/*)
fleetdir = $(manualdir)/fleet
fleet_DATA = $(wildcard $(srcdir)/docs/fleet/*.sql)
BUILT_SOURCES = $(SKELETONS) $(REGISTRIES) $(COMMAND_REGISTRY)
CLEANFILES = $(BUILT_SOURCES) $(SKELETONS:.skel.h=.bpf.o) $(SKELETONS:.skel.h=.bpf.d) \
	$(SKELETONS:.skel.h=.recent.o)
EXTRA_DIST = .clang-format .clang-tidy .gitignore setup.cfg \
	build-aux/make-page build-aux/make-registry build-aux/make-skeleton \
	$(SKELETONS:.skel.h=.bpf.c)

# These go into the tarball whole, less what a build in the source tree leaves in them.
DIST_FOLDERS = .ci bench docs examples scripts tests
dist-hook:
	chmod -R u+w $(distdir)
	tar -C $(srcdir) -cf - --mode=u+w --exclude=__pycache__ --exclude=.deps --exclude=.dirstamp \
		--exclude='*.o' --exclude='*~' --exclude='tests/unit/*.log' --exclude='*.trs' \
		$(addprefix --exclude=,$(noinst_PROGRAMS) $(check_PROGRAMS)) $(DIST_FOLDERS) | \
		tar -C $(distdir) -xf - --no-same-owner --skip-old-files

EXTRA_DIST += debian/changelog debian/control debian/copyright debian/platio.prerm debian/rules \
	debian/source/format

# Lists that each part's Makemodule.am adds to.
UNIT_TESTS =
SKELETONS =
RUNTIMES =
COLLECTORS =
VIEWS =
TRACKS =
SUMMARY_SECTIONS =
HOST_CACHES =
EXPORTERS =
IMPORTERS =
COMMANDS =

# Each folder of src includes only those before it, and the subjects do not include each other.
include src/base/Makemodule.am
include src/result/Makemodule.am
include src/platform/Makemodule.am
include src/probe/Makemodule.am
include src/stacks/Makemodule.am
include src/query/Makemodule.am
include src/diskio/Makemodule.am
include src/cpustate/Makemodule.am
include src/sampling/Makemodule.am
include src/pcie/Makemodule.am
include src/calls/Makemodule.am
include src/dpdk/Makemodule.am
include src/collect/Makemodule.am
include src/correlate/Makemodule.am
include src/formats/Makemodule.am
include src/ui/Makemodule.am
include src/cli/Makemodule.am
include src/standalone/Makemodule.am
include completion/Makemodule.am
include man/Makemodule.am
include prometheus/Makemodule.am
include systemd/Makemodule.am
include tests/Makemodule.am
include tests/fuzz/Makemodule.am
include bench/Makemodule.am

# NAME.bpf.c becomes NAME.skel.h, which declares struct NAME_bpf and holds two builds of the
# object: see src/probe/skeleton.h.
BPF_CFLAGS = -target bpf -O2 -g -std=gnu11 -D__TARGET_ARCH_$(BPF_ARCH) -I$(srcdir)/src \
	$(BPF_INCLUDES) -Wall -Wextra -Wno-unused-parameter $(WERROR)

%.bpf.o: %.bpf.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(CLANG) $(BPF_CFLAGS) -mcpu=v2 -MMD -MP -MT $@ \
		-MT $*.recent.o -c $< -o $@

%.recent.o: %.bpf.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(CLANG) $(BPF_CFLAGS) -mcpu=v3 -DPROBE_RECENT -c $< -o $@

%.skel.h: %.bpf.o %.recent.o
	$(AM_V_GEN)$(srcdir)/build-aux/make-skeleton $(BPFTOOL) $(*F) $*.bpf.o $*.recent.o $@

$(libplatio_a_OBJECTS): | $(SKELETONS)
.PRECIOUS: %.bpf.o %.recent.o
-include $(SKELETONS:.skel.h=.bpf.d)

REGISTRIES = registry/collector.c registry/view.c registry/track_source.c \
	registry/summary_section.c registry/host_cache.c registry/exporter.c registry/importer.c \
	registry/runtime.c
COMMAND_REGISTRY = registry/command.c
nodist_libplatio_a_SOURCES += $(REGISTRIES)
nodist_platio_SOURCES = $(COMMAND_REGISTRY)

registry/runtime.c: LIST = stacks/runtime.h runtime $(RUNTIMES)
registry/collector.c: LIST = probe/collector.h collector $(COLLECTORS)
registry/view.c: LIST = query/view.h view $(VIEWS)
registry/track_source.c: LIST = query/tracks.h track_source $(TRACKS)
registry/summary_section.c: LIST = query/summary.h summary_section $(SUMMARY_SECTIONS)
registry/host_cache.c: LIST = query/session.h host_cache $(HOST_CACHES)
registry/exporter.c: LIST = formats/formats.h exporter $(EXPORTERS)
registry/importer.c: LIST = formats/formats.h importer $(IMPORTERS)
registry/command.c: LIST = cli/command.h command $(COMMANDS)
$(REGISTRIES) $(COMMAND_REGISTRY): Makefile
	$(AM_V_GEN)$(MKDIR_P) registry && $(srcdir)/build-aux/make-registry $(LIST) >$@
