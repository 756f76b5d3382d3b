// tests/e2e/subject/plugin.cc - a plugin in C++, with thread-local data.
#include <cstdlib>
#include <new>
#include <stdexcept>
#include <string>
#include <thread>

static thread_local char scratch[4096];

__attribute__((constructor)) static void at_load()
{
	if (getenv("PLUGIN_THREAD"))
		std::thread([] {}).join();
}

extern "C" int plugin_work(int number)
{
	try {
		scratch[number % sizeof(scratch)]++;
		throw std::runtime_error(std::string(100, 'x'));
	} catch (const std::exception &error) {
		return error.what()[0] == 'x' ? number : -1;
	}
}

// Whether operator new fails as it should, and leaks a mebibyte.
extern "C" int plugin_allocate(unsigned long too_much)
{
	static char *volatile sink;

	sink = new char[1 << 20];
	if ((sink = new (std::nothrow) char[too_much]))
		return 0;
	try {
		sink = new char[too_much];
	} catch (const std::bad_alloc &) {
		return 1;
	}
	return 0;
}
