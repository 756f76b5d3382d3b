librecctl_la_SOURCES += \
	%D%/answer.c %D%/answer.h \
	%D%/clickhouse.c %D%/clickhouse.h \
	%D%/http.c %D%/http.h \
	%D%/libraries.c %D%/libraries.h \
	%D%/s3.c %D%/s3.h \
	%D%/secret.c %D%/secret.h \
	%D%/signing.c %D%/signing.h \
	%D%/xml.c %D%/xml.h
