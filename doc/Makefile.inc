noinst_PROGRAMS += %D%/examples/shop
%C%_examples_shop_SOURCES = %D%/examples/shop.h %D%/examples/shop.c %D%/examples/catalog.c \
	%D%/examples/customer.c
%C%_examples_shop_LDFLAGS = $(AM_LDFLAGS) -no-install
%C%_examples_shop_LDADD = libflightrec.la $(SQLITE_LIBS)
EXTRA_DIST += %D%/examples/demo
clean-local:
	rm -rf demo

noinst_PROGRAMS += %D%/examples/outlier
%C%_examples_outlier_LDFLAGS = $(AM_LDFLAGS) -no-install
%C%_examples_outlier_LDADD = libflightrec.la

# Installed as they lie here, so that their links to each other work.
nobase_dist_doc_DATA = README.md CHANGELOG.md %D%/api.md %D%/architecture.md %D%/compatibility.md \
	%D%/deployment.md %D%/events.md %D%/exports.md %D%/fleet.md \
	%D%/formats.md %D%/getting-started.md \
	%D%/hosting.md %D%/index.md %D%/installing.md %D%/performance.md %D%/profiling.md \
	%D%/recctl.md %D%/settings.md %D%/sql.md %D%/stacks.md %D%/survival.md %D%/system.md \
	%D%/views.md %D%/images/page.png \
	%D%/examples/hello.c %D%/examples/jobs.py %D%/examples/jobs.rs %D%/examples/scope.cc

include %D%/man/Makefile.inc
