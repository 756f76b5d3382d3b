/* tests/e2e/outside/main.cc - its C++ half. With an argument it crashes at the end. */
#include "events.h"

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

namespace shop
{
template <typename T> struct Cart {
	__attribute__((noinline)) static void add(T item);
};

template <typename T> void Cart<T>::add(T item)
{
	frec_ticks began = FREC_BEGIN(all);

	EMIT_ALL(began, "C++");
	if (item)
		throw std::runtime_error("caught");
}

/* Emits after main() has returned. */
struct Closing {
	~Closing()
	{
		FREC_EMIT(none);
	}
} closing;
} // namespace shop

int main(int argc, char **)
{
	if (frec_start(nullptr))
		return std::puts(frec_error());
	from_c();
	try {
		shop::Cart<int>::add(argc);
	} catch (const std::exception &error) {
		std::puts(error.what());
	}
	if (argc > 1)
		std::abort();
	return 0;
}
