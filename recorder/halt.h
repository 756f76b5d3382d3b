/* recorder/halt.h - stops the host's other threads once its death is certain. Without us they would
 * be dead already, and must not go on working with what the fault has left.
 *
 * Threads: the one that writes the crash dump.
 * Signals: safe.
 */
#ifndef FR_HALT_H
#define FR_HALT_H

#include <stdint.h>

/* `signal` is one that has our handler. They go on at `deadline`, should the process still live. */
void fr_halt_other_threads(int signal, int64_t deadline);

#endif
