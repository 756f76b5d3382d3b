/* profiler/system/faults.h - page faults as a source: on, off, and why it could not start.
 *
 * Threads: as in system.h.
 * Signals: not safe.
 */
#ifndef FR_FAULTS_H
#define FR_FAULTS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* As their namesakes in system.h. */
int64_t fr_faults_round(int64_t now, bool settle);
void fr_faults_end(void);
void fr_faults_after_fork(void);
void fr_faults_status(FILE *out);

/* Sleeps until a ring is half full, or the deadline. Returns false at once if faults are off. */
bool fr_faults_wait(int64_t deadline);

#endif
