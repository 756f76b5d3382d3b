librecctl_la_SOURCES +=
