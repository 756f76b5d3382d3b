/* recctl/source/processes.h - finds the processes that are recording.
 *
 * Each keeps its identity file mapped, so /proc shows it whatever its settings and namespaces.
 * A process whose maps are closed to us is still found by its shadow in /dev/shm.
 *
 * Threads: one.
 * Signals: not safe.
 */
#ifndef RECCTL_PROCESSES_H
#define RECCTL_PROCESSES_H

#include "recctl/source/owner.h"
#include "repository/survey.h"

struct process {
	pid_t pid;	       /* as we see it */
	struct fr_found found; /* with paths by which we can reach what it names */
	struct owner owner;    /* of the directory that it was found by */
};

/* Appends a struct process for each, by start time; only for that pid unless it is 0. */
void processes_find(pid_t pid, struct fr_bytes *processes);

#endif
