library_pages = %D%/FREC_EVENT.3 %D%/frec_allocated.3 %D%/frec_define.3 %D%/frec_dump.3 \
	%D%/frec_error.3 %D%/frec_start.3
dist_man_MANS = $(library_pages) %D%/flightrec.7
nodist_man_MANS = %D%/flightrec-settings.7
if RECCTL
if NATIVE
nodist_man_MANS += %D%/recctl.1
endif
endif
CLEANFILES += $(nodist_man_MANS)
EXTRA_DIST += %D%/recctl.awk %D%/roff.awk %D%/settings.awk

make_page = $(MKDIR_P) %D% && $(AWK) -v version='$(VERSION)' -v manual='$(docdir)' \
	-v recctl=recctl/recctl -f $(srcdir)/%D%/roff.awk

%D%/recctl.1: %D%/recctl.awk %D%/roff.awk recctl/recctl
	$(AM_V_GEN)$(make_page) -f $(srcdir)/%D%/recctl.awk >$@.new && mv $@.new $@
%D%/flightrec-settings.7: %D%/settings.awk %D%/roff.awk doc/settings.md
	$(AM_V_GEN)$(make_page) -f $(srcdir)/%D%/settings.awk $(srcdir)/doc/settings.md >$@.new && \
		mv $@.new $@

# A page is also installed under the further names in its NAME section.
further_names = $$(sed -n '3 { s/ \\-.*//; s/^[^ ]*//; s/,//g; p; }' $(srcdir)/$$page)
install-data-hook:
	for page in $(library_pages); do for name in $(further_names); do \
		ln -sf $${page##*/} '$(DESTDIR)$(man3dir)'/$$name.3 || exit; \
	done; done
uninstall-hook:
	for page in $(library_pages); do for name in $(further_names); do \
		rm -f '$(DESTDIR)$(man3dir)'/$$name.3; \
	done; done
