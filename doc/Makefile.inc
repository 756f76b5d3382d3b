noinst_PROGRAMS += %D%/examples/shop
%C%_examples_shop_SOURCES = %D%/examples/shop.h %D%/examples/shop.c %D%/examples/catalog.c \
	%D%/examples/customer.c
%C%_examples_shop_LDFLAGS = $(AM_LDFLAGS) -no-install
%C%_examples_shop_LDADD = libflightrec.la $(SQLITE_LIBS)

EXTRA_DIST += README.md %D%/examples/demo %D%/api.md %D%/architecture.md %D%/events.md \
	%D%/formats.md %D%/hosting.md %D%/index.md %D%/performance.md %D%/recctl.md \
	%D%/profiling.md %D%/settings.md %D%/stacks.md %D%/survival.md
