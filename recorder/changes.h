/* recorder/changes.h - changes to the settings of a running recording, for good or for a while.
 *
 * What is in force is the lasting settings with each loan on top, the oldest first. A lasting
 * change also goes into every loan, so that the latest change to a key wins whichever ends first.
 *
 * Threads: one at a time; in a process, under the settings' lock.
 * Signals: not safe.
 */
#ifndef FR_CHANGES_H
#define FR_CHANGES_H

#include "recorder/settings.h"

#define FR_LOANS_MAX 16
#define FR_FOR_GOOD INT64_MAX

struct fr_term {
	int64_t until;	   /* by fr_now(), or FR_FOR_GOOD */
	uint64_t borrower; /* unless it is 0, this loan ends that borrower's earlier one */
};

/* All zero is none, and takes no memory. */
struct fr_loans {
	struct fr_settings *lasting;
	struct fr_loan {
		struct fr_term term;
		struct fr_settings *change;
	} items[FR_LOANS_MAX];
	size_t count;
};

/* Returns 0; or a negative errno, says why, and changes nothing. */
int fr_change_apply(struct fr_settings *in_force, struct fr_loans *loans, const char *text,
		    struct fr_term term);

/* Both return whether any has ended. */
bool fr_loans_end_borrowed(struct fr_settings *in_force, struct fr_loans *loans);
bool fr_loans_expire(struct fr_settings *in_force, struct fr_loans *loans, int64_t now);

/* FR_FOR_GOOD if there is none. */
int64_t fr_loans_next_end(const struct fr_loans *loans);

/* When other settings have been put in force. */
void fr_loans_forget(struct fr_loans *loans);

#endif
