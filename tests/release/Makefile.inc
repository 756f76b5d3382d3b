EXTRA_DIST += %D%/aarch64 %D%/common.sh %D%/cpython %D%/debian13 %D%/distribution \
	%D%/versions tests/e2e/test_gvisor.py

# Needs root and runsc.
.PHONY: check-gvisor
check-gvisor: e2e-programs libflightrec-preload.la tests/e2e/subject/subject tests/e2e/agent/older
	$(AM_TESTS_ENVIRONMENT) $(PY_LOG_COMPILER) $(srcdir)/tests/e2e/test_gvisor.py -v

# Needs Debian's libpython3.X-testsuite.
.PHONY: check-cpython
check-cpython: recctl/recctl libflightrec-preload.la
	BUILD_DIR='$(abs_top_builddir)' $(srcdir)/%D%/cpython cpython

INSTALL_TESTS = test_library.Installed test_examples test_manual
installcheck-local: tests/e2e/judge/Judge.class
	$(AM_TESTS_ENVIRONMENT) export INSTALLED='$(prefix)' DESTDIR='$(DESTDIR)'; \
		cd $(srcdir)/tests/e2e && $(PY_LOG_COMPILER) -m unittest $(INSTALL_TESTS)
