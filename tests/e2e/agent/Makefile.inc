fleet_programs = %D%/older %D%/newer
check_PROGRAMS += $(fleet_programs)
fleet_ldflags = $(AM_LDFLAGS) -Wl,--build-id,--wrap=uname,--wrap=clock_gettime
%C%_older_SOURCES = %D%/service.c
%C%_older_CFLAGS = $(test_cflags) -DNEWER=0
%C%_older_LDFLAGS = $(fleet_ldflags)
%C%_older_LDADD = libcore.la
%C%_newer_SOURCES = %D%/service.c
%C%_newer_CFLAGS = $(test_cflags) -DNEWER=1
%C%_newer_LDFLAGS = $(fleet_ldflags)
%C%_newer_LDADD = libcore.la

EXTRA_DIST += %D%/case.py %D%/chdb_front.py %D%/mocks.py %D%/servers.py tests/e2e/test_fleet.py

# Needs clickhouse-server and SeaweedFS's weed: see doc/fleet.md.
.PHONY: check-fleet
check-fleet: e2e-programs $(fleet_programs)
	$(AM_TESTS_ENVIRONMENT) $(PY_LOG_COMPILER) $(srcdir)/tests/e2e/test_fleet.py -v \
		$(FLEET_TESTS)
