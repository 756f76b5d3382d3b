librecctl_la_SOURCES += \
	%D%/csv.c \
	%D%/digest.c %D%/digest.h \
	%D%/export.c %D%/export.h \
	%D%/folded.c \
	%D%/html.c \
	%D%/jsonl.c \
	%D%/nesting.c %D%/nesting.h \
	%D%/perfetto.c \
	%D%/pprof.c %D%/pprof.h \
	%D%/pprof_file.c \
	%D%/slowest.c %D%/slowest.h \
	%D%/text.c %D%/text.h \
	%D%/timeline.c %D%/timeline.h \
	%D%/tree.c %D%/tree.h

export_generated = %D%/page_source.c %D%/profile.pb-c.c %D%/profile.pb-c.h
nodist_librecctl_la_SOURCES = $(export_generated)
CLEANFILES += $(export_generated)

page_files = %D%/page/page.html %D%/page/page.css %D%/page/drawing.js %D%/page/flame.js \
	%D%/page/format.js %D%/page/lists.js %D%/page/main.js %D%/page/model.js \
	%D%/page/timeline.js
EXTRA_DIST += $(page_files) %D%/page/embed.awk %D%/profile.proto

%D%/page_source.c: %D%/page/embed.awk $(page_files)
	$(AM_V_GEN)$(MKDIR_P) %D% && LC_ALL=C $(AWK) -v dir='$(srcdir)/%D%/page' \
		-f $(srcdir)/%D%/page/embed.awk $(srcdir)/%D%/page/page.html >$@.new && mv $@.new $@

%D%/profile.pb-c.c: %D%/profile.proto
	$(AM_V_GEN)$(PROTOC_C) --proto_path=$(srcdir) --c_out=. $(srcdir)/%D%/profile.proto
%D%/profile.pb-c.h: %D%/profile.pb-c.c ;
export_pprof_object = %D%/pprof.lo
$(export_pprof_object): %D%/profile.pb-c.h
