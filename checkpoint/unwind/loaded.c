/* checkpoint/unwind/loaded.c - the set-up, and the survey of what the loader has loaded.
 *
 * Threads: any.
 * Signals: not safe, which is why these functions have an object file of their own.
 */
#include "checkpoint/unwind/arch.h"
#include "checkpoint/unwind/image.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

struct survey {
	uint32_t *numbers;
	uint32_t max, count;
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static int init_result;
static char executable[PATH_MAX];
/* The last of the modules that came with the program. dlopen() adds its own behind them. */
static const struct link_map *last_initial;

static void find_executable(void)
{
	static const char deleted[] = " (deleted)";
	const size_t tail = sizeof(deleted) - 1;
	const char *started_as = (const char *)getauxval(AT_EXECFN);
	ssize_t length = -1;

	/* With no AT_BASE, the kernel ran the loader, and that is what /proc names. */
	if (getauxval(AT_BASE))
		length = readlink("/proc/self/exe", executable, sizeof(executable) - 1);
	else
		started_as = program_invocation_name;
	if (length > (ssize_t)tail && !strcmp(executable + length - tail, deleted) &&
	    access(executable, F_OK))
		executable[(size_t)length - tail] = '\0';
	if (length <= 0 && started_as && !realpath(started_as, executable))
		strncpy(executable, started_as, sizeof(executable) - 1);
}

static uintptr_t dynamic_value(const Elf64_Dyn *entry, Elf64_Sxword tag)
{
	for (; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

static uintptr_t distance(uintptr_t a, uintptr_t b)
{
	return a > b ? a - b : b - a;
}

/* The loader has added the bias, unless the dynamic section is read-only. The right address is the
 * one nearer to that section. Its size tells nothing: gVisor links its vDSO above all others. */
static const char *dynamic_string(const struct link_map *map, uintptr_t offset)
{
	uintptr_t section = (uintptr_t)map->l_ld, strings = dynamic_value(map->l_ld, DT_STRTAB);

	if (distance(strings + map->l_addr, section) < distance(strings, section))
		strings += map->l_addr;
	return (const char *)strings + offset;
}

static bool answers_to(const struct link_map *map, const char *name)
{
	uintptr_t soname = dynamic_value(map->l_ld, DT_SONAME);

	return !strcmp(map->l_name, name) || !strcmp(basename(map->l_name), name) ||
	       (soname && !strcmp(dynamic_string(map, soname), name));
}

static void include_initial(const char *name)
{
	bool beyond = false;

	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
		if (answers_to(map, name)) {
			last_initial = beyond ? map : last_initial;
			return;
		}
		beyond |= map == last_initial;
	}
}

/* The loader does not say which modules can be unloaded. But whatever an initial module needs is
 * initial, and so is all that precedes it in the list. Called back only for the lock's sake. */
static int find_last_initial(struct dl_phdr_info *info, size_t size, void *unused)
{
	(void)info, (void)size, (void)unused;
	last_initial = _r_debug.r_map;
	for (const struct link_map *map = last_initial; map; map = map->l_next) {
		for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
			if (entry->d_tag == DT_NEEDED)
				include_initial(dynamic_string(map, entry->d_un.d_val));
		if (map == last_initial)
			break;
	}
	return 1;
}

static bool is_initial(const struct link_map *wanted)
{
	for (const struct link_map *map = last_initial; map; map = map->l_prev)
		if (map == wanted)
			return true;
	return false;
}

/* NULL while dlopen() may still fail and unmap it. */
static const struct link_map *map_of(const struct dl_phdr_info *info)
{
	struct dl_find_object object;

	for (size_t i = 0; i < info->dlpi_phnum; i++)
		if (info->dlpi_phdr[i].p_type == PT_LOAD &&
		    !_dl_find_object((void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr),
				     &object))
			return object.dlfo_link_map;
	return NULL;
}

FR_UNSANITIZED static int note_module(struct dl_phdr_info *info, size_t size, void *opaque)
{
	struct fr_loaded loaded = { info->dlpi_name,  NULL, info->dlpi_addr, info->dlpi_phdr,
				    info->dlpi_phnum, NULL };
	const struct link_map *map = map_of(info);
	struct survey *survey = opaque;
	uint32_t number;

	(void)size;
	if (!map)
		return 0;
	if (!loaded.name[0])
		loaded.path = executable;
	else if ((uintptr_t)loaded.headers - getauxval(AT_SYSINFO_EHDR) < FR_PAGE)
		loaded.path = loaded.name; /* The vDSO has no file. */
	number = fr_image_add(
		&loaded, is_initial(map) || (dynamic_value(map->l_ld, DT_FLAGS_1) & DF_1_NODELETE));
	if (number && survey->count < survey->max)
		survey->numbers[survey->count++] = number;
	return 0;
}

/* Has makecontext() show where a fiber's first function returns to. The fiber never runs. */
static uintptr_t find_fiber_exit(void)
{
	static uintptr_t stack[32];
	static ucontext_t fiber;
	struct fr_registers registers;

	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&fiber, abort, 0);
	fr_registers_from_context(&registers, &fiber);
	return FR_HAS_LINK_REGISTER ? registers.value[FR_REG_RETURN]
				    : fr_peek(registers.value[FR_REG_SP]);
}

static void set_up(void)
{
	int saved = errno;

	init_result = fr_readable_init();
	fr_fiber_exit = find_fiber_exit();
	find_executable();
	dl_iterate_phdr(find_last_initial, NULL);
	dl_iterate_phdr(note_module, &(struct survey){ 0 });
	errno = saved;
}

int fr_unwind_init(void)
{
	pthread_once(&once, set_up);
	return init_result;
}

uint32_t fr_modules_note_loaded(uint32_t *numbers, uint32_t max)
{
	struct survey survey = { .numbers = numbers, .max = max };

	pthread_once(&once, set_up);
	dl_iterate_phdr(note_module, &survey);
	return survey.count;
}
