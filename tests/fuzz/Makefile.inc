EXTRA_DIST += %D%/run tests/model/run tests/model/arena.pml tests/model/drain.pml \
	tests/model/emitter.pml tests/model/recorder.pml tests/model/salvage.pml \
	tests/model/blocks.pml tests/model/growth.pml

# Built only by the run script, which configures for clang and libFuzzer.
EXTRA_PROGRAMS += %D%/perf_map
EXTRA_PROGRAMS += %D%/arena %D%/cfi %D%/chunk %D%/elf %D%/identity %D%/protocol %D%/settings \
	%D%/stream

fuzz_base = %D%/fuzz.c %D%/fuzz.h
fuzz_ldflags = $(AM_LDFLAGS) -fsanitize=fuzzer -Wl,--wrap=mmap,--wrap=munmap
fuzz_scene = $(fuzz_base) $(jfr_checks) %D%/scene.c %D%/scene.h
fuzz_scene_ldflags = $(fuzz_ldflags) -Wl,--wrap=fr_symbols_find

%C%_arena_SOURCES = %D%/arena.c $(fuzz_scene)
%C%_arena_LDFLAGS = $(fuzz_scene_ldflags)
%C%_arena_LDADD = librecctl.la libcore.la

%C%_cfi_SOURCES = %D%/cfi.c $(fuzz_base)
%C%_cfi_LDFLAGS = $(fuzz_ldflags)
%C%_cfi_LDADD = libcore.la

%C%_chunk_SOURCES = %D%/chunk.c $(fuzz_scene) $(jfr_sample)
%C%_chunk_LDFLAGS = $(fuzz_scene_ldflags)
%C%_chunk_LDADD = librecctl.la libcore.la

%C%_elf_SOURCES = %D%/elf.c $(fuzz_base)
%C%_elf_LDFLAGS = $(fuzz_ldflags)
%C%_elf_LDADD = libcore.la

%C%_identity_SOURCES = %D%/identity.c $(fuzz_scene)
%C%_identity_LDFLAGS = $(fuzz_scene_ldflags)
%C%_identity_LDADD = librecctl.la libcore.la

%C%_perf_map_SOURCES = %D%/perf_map.c $(fuzz_base)
%C%_perf_map_LDFLAGS = $(fuzz_ldflags)
%C%_perf_map_LDADD = libcore.la

%C%_protocol_SOURCES = %D%/protocol.c $(fuzz_base)
%C%_protocol_LDFLAGS = $(fuzz_ldflags)
%C%_protocol_LDADD = libcore.la

%C%_settings_SOURCES = %D%/settings.c $(fuzz_base)
%C%_settings_LDFLAGS = $(fuzz_ldflags)
%C%_settings_LDADD = libcore.la

%C%_stream_SOURCES = %D%/stream.c $(fuzz_scene)
%C%_stream_LDFLAGS = $(fuzz_scene_ldflags)
%C%_stream_LDADD = librecctl.la libcore.la
