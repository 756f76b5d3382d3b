/* tests/unit/jfr/unit.h - cmocka, after the headers that it needs. */
#ifndef TEST_JFR_UNIT_H
#define TEST_JFR_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#endif
