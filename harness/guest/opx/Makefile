# Builds libfabric with the OPX provider alone, and fabtests, at the top of libfabric's source.
# Its own build system needs autotools, which run only from the paths that they were installed at.
#
# SYSROOT has Debian's compiler and headers. The results go to out/lib and out/bin.

CC = x86_64-linux-gnu-gcc --sysroot=$(SYSROOT)
# With its forced inlining, OPX takes many times as long to compile.
CFLAGS = -O1 -w -fPIC -fvisibility=hidden -DNDEBUG -D_GNU_SOURCE -DHAVE_CONFIG_H -Dalways_inline=unused -Dflatten=unused -I. $(includes) -Iinclude

library_sources := $(wildcard prov/opx/src/*.c prov/util/src/*.c prov/coll/src/*.c prov/hook/src/*.c src/unix/*.c) \
	$(filter-out src/iouring.c,$(wildcard src/*.c)) src/linux/osd.c
shared_test_sources := $(filter-out %/check_hmem.c,$(wildcard fabtests/common/*.c))
benchmarks := rdm_bw rdm_pingpong rdm_tagged_bw rdm_tagged_pingpong rma_bw rma_pingpong
functional_tests := cq_data flood inject_test rdm rdm_atomic rdm_tagged_peek unexpected_msg
library := out/lib/libfabric.so.1

all: $(addprefix out/bin/fi_,$(benchmarks) $(functional_tests))

prov/opx/%.o: includes = -Iprov/opx/include -Iprov/opx/include/linux-i386
prov/hook/%.o src/%.o: includes = -Iprov/hook/include -Iprov/hook/perf/include
fabtests/%.o: includes = -Ifabtests/include -include without-event-queue.h

libfabric.map: libfabric.map.in
	sed '/@/d' $< > $@

$(library): $(library_sources:.c=.o) libfabric.map
	mkdir -p out/lib out/bin
	$(CC) -shared -Wl,-soname,$(@F),--version-script,libfabric.map,-z,defs -o $@ $(filter %.o,$^) -latomic -lnuma -luuid

link_test = $(CC) -Wl,--allow-shlib-undefined -o $@ $^

$(addprefix out/bin/fi_,$(benchmarks)): out/bin/fi_%: fabtests/benchmarks/%.o fabtests/benchmarks/benchmark_shared.o \
		$(shared_test_sources:.c=.o) $(library)
	$(link_test)

$(addprefix out/bin/fi_,$(functional_tests)): out/bin/fi_%: fabtests/functional/%.o $(shared_test_sources:.c=.o) $(library)
	$(link_test)
