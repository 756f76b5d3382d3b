/* checkpoint/unwind/modules.h - numbers the executable and its libraries, and lists them in a
 * region of shared memory, so that a frame can be named after its module or process is gone.
 *
 * Threads:   any.
 * Signals:   safe, except fr_modules_note_loaded().
 * Identity:  a number stands for a path and a build id, wherever they are loaded, and lasts for
 *            the life of the process.
 * When full: frames of further modules have module 0.
 */
#ifndef FR_MODULES_H
#define FR_MODULES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Numbers run from 1 to FR_MODULES_MAX - 1. */
#define FR_MODULES_MAX 2048
#define FR_MODULE_PATH_MAX 1024
#define FR_BUILD_ID_MAX 32
#define FR_FRAME_OFFSET_BITS 48

/* The module's number above the address as the ELF file has it; with module 0, the raw address.
 * Unless the frame was interrupted, that is the return address minus one: inside the call. */
typedef uint64_t fr_frame;

static inline uint32_t fr_frame_module(fr_frame frame)
{
	return (uint32_t)(frame >> FR_FRAME_OFFSET_BITS);
}

static inline uint64_t fr_frame_offset(fr_frame frame)
{
	return frame & (((uint64_t)1 << FR_FRAME_OFFSET_BITS) - 1);
}

struct fr_module {
	/* Where it was last seen before it was published. */
	uint64_t bias;
	uint64_t start, end;
	/* If the size is 0, the bytes are a digest of the program headers, to know the file by. */
	uint8_t build_id[FR_BUILD_ID_MAX];
	uint32_t build_id_size;
	char path[FR_MODULE_PATH_MAX];
};

/* Makes sure that the module is in the region, which starts as zeros and is aligned to 8 bytes.
 * Waits for nobody. A full region leaves the module out, and an unknown number is ignored. */
void fr_modules_publish(void *region, size_t size, uint32_t number);

/* False if the module is absent or damaged. Trusts nothing in the region. */
bool fr_modules_read(const void *region, size_t size, uint32_t number, struct fr_module *out);

/* Numbers every module loaded now, the executable first. Returns how many numbers it stored.
 * Takes the loader's lock, which a forked child may have inherited from another thread. */
uint32_t fr_modules_note_loaded(uint32_t *numbers, uint32_t max);

#endif
