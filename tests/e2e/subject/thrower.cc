// tests/e2e/subject/thrower.cc - a C++ program that knows nothing of flightrec.
//
//	thrower throw COUNT | stress SECONDS PLUGIN... | new
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <execinfo.h>
#include <functional>
#include <link.h>
#include <stdexcept>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define NAMED __attribute__((noinline))

static void require(bool condition, const char *what)
{
	if (!condition) {
		fprintf(stderr, "failed: %s\n", what);
		_exit(1);
	}
}

static NAMED long descend(int depth, long number)
{
	std::string cleaned_up(40, 'x');

	if (!depth)
		throw std::out_of_range(std::to_string(number));
	return descend(depth - 1, number) + static_cast<long>(cleaned_up.size());
}

static NAMED long throw_and_catch(long number)
{
	try {
		return descend(static_cast<int>(number % 8), number);
	} catch (const std::out_of_range &error) {
		return std::stol(error.what());
	}
}

// By a bare name, which only this program's own run path can resolve.
static void load_and_unload(const char *name, int number)
{
	void *plugin = dlopen(name, RTLD_NOW);

	require(plugin != nullptr, name);
	require(reinterpret_cast<int (*)(int)>(dlsym(plugin, "plugin_work"))(number) == number,
		"the plugin's answer");
	dlclose(plugin);
}

static void fork_and_wait(int number)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(std::string(100000, 'x').size() == 100000 ? number % 100 : 100);
	require(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && WIFEXITED(status) &&
			WEXITSTATUS(status) == number % 100,
		"the child's status");
}

static void walk_everything(int /* number */)
{
	void *frames[32];

	require(backtrace(frames, 32) > 1, "backtrace");
	dl_iterate_phdr([](dl_phdr_info *, size_t, void *) { return 0; }, nullptr);
}

static void stress(long seconds, const std::vector<const char *> &plugins)
{
	const std::vector<std::function<void(int)>> chores = {
		[&](int number) { load_and_unload(plugins[number % plugins.size()], number); },
		[&](int number) {
			load_and_unload(plugins[(number * 7 + 1) % plugins.size()], number);
		},
		[](int number) {
			require(std::string(number % 300000 + 1, 'x').at(0) == 'x', "memory");
		},
		[](int number) { require(throw_and_catch(number) == number, "the exception"); },
		[](int number) { std::thread(throw_and_catch, number).join(); },
		fork_and_wait,
		walk_everything,
	};
	std::vector<std::thread> threads;
	std::atomic<bool> done{ false };

	// These stay, so that each thread's table of thread-local blocks has to grow.
	for (size_t i = 0; i < plugins.size() * 3 / 4; i++)
		require(dlopen(plugins[i], RTLD_NOW) != nullptr, plugins[i]);
	threads.reserve(chores.size());
	for (const auto &chore : chores)
		threads.emplace_back([&] {
			for (int number = 0; !done; number = (number + 1) % 1000000)
				chore(number);
		});
	std::this_thread::sleep_for(std::chrono::seconds(seconds));
	done = true;
	for (auto &thread : threads)
		thread.join();
}

struct Plain {
	char bytes[256 * 1024];
};

struct alignas(256) Aligned {
	char bytes[256 * 1024];
};

static void *volatile sink;

// Each way allocates twice, and one block stays.
#define WAY(name, make, destroy)                 \
	static NAMED void by_##name()            \
	{                                        \
		auto *freed = make; /* NOLINT */ \
                                                 \
		sink = freed;                    \
		destroy freed; /* NOLINT */      \
		sink = make;                     \
	}

WAY(new, new Plain, delete)
WAY(new_array, new Plain[1], delete[])
WAY(new_nothrow, new (std::nothrow) Plain, delete)
WAY(new_aligned, new Aligned, delete)
WAY(new_aligned_array, new (std::nothrow) Aligned[1], delete[])

int main(int argc, char **argv)
try {
	std::string scene = argc > 1 ? argv[1] : "";
	long number = argc > 2 ? std::stol(argv[2]) : 0, sum = 0;

	if (scene == "stress")
		stress(number, { argv + 3, argv + argc });
	for (long i = 0; i < number && scene == "throw"; i++)
		sum += throw_and_catch(i);
	if (scene == "new")
		for (auto way :
		     { by_new, by_new_array, by_new_nothrow, by_new_aligned, by_new_aligned_array })
			way();
	printf("%ld\n", sum);
	return 0;
} catch (const std::exception &error) {
	require(false, error.what());
}
