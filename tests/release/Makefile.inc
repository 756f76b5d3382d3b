release_tests = tests/e2e/test_examples.py tests/e2e/test_manual.py tests/e2e/test_layout.py
TESTS += $(release_tests)
EXTRA_DIST += $(release_tests) tests/e2e/installed.py %D%/aarch64 %D%/common.sh %D%/distribution

installcheck-local: tests/e2e/judge/Judge.class
	$(AM_TESTS_ENVIRONMENT) export INSTALLED='$(prefix)' DESTDIR='$(DESTDIR)'; \
		cd $(srcdir)/tests/e2e && \
		$(PY_LOG_COMPILER) -m unittest test_library.Installed test_examples test_manual

# What the demo leaves.
clean-local:
	rm -rf demo
