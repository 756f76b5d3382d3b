/* checkpoint/definition.h - turns the arguments of frec_define() into a type, or says why not.
 *
 * Threads: any.
 * Signals: not safe.
 */
#ifndef FR_DEFINITION_H
#define FR_DEFINITION_H

#include "checkpoint/type.h"

/* `type` is FR_TYPE_SIZE_MAX zeroed bytes. Only with `own` may the name be in a namespace that
 * is kept for flightrec and the JDK. Returns 0 or -EINVAL. */
int fr_definition_parse(const char *name, unsigned flags, const char *fields, bool own,
			struct fr_type *type);

#endif
