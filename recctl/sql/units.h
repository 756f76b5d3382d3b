/* recctl/sql/units.h - finds out what the columns of a result mean, to show them in units.
 *
 * A column has the unit of the table's column that it is, or that an aggregate such as max() or
 * percentile() is over. Failing that, a name that ends in _ns, _bytes or _share tells. Any other
 * expression has none.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_SQL_UNITS_H
#define RECCTL_SQL_UNITS_H

#include "recctl/sql/session.h"

/* Nanoseconds that may be a time or a span. */
#define FORM_NANOSECONDS ((enum fr_form)'n')

/* FORM_MIXED if nothing is known. */
enum fr_form form_of_result(const struct session *session, sqlite3_stmt *statement, int column);

#endif
