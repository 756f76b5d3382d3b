EXTRA_DIST += %D%/aarch64 %D%/common.sh %D%/distribution

INSTALL_TESTS = test_library.Installed test_examples test_manual
installcheck-local: tests/e2e/judge/Judge.class
	$(AM_TESTS_ENVIRONMENT) export INSTALLED='$(prefix)' DESTDIR='$(DESTDIR)'; \
		cd $(srcdir)/tests/e2e && $(PY_LOG_COMPILER) -m unittest $(INSTALL_TESTS)
