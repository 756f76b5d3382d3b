// tests/unit/unwind/thrower.cc - a plugin that throws through a destructor, and catches.
#include <stdexcept>
#include <string>

namespace
{

[[gnu::noinline]] void fail(int number)
{
	std::string text(100, 'x');

	if (number)
		throw std::runtime_error(text);
}

} // namespace

extern "C" void plugin_call(void (*callback)(void))
{
	try {
		fail(callback != nullptr);
	} catch (const std::exception &) {
		callback();
	}
}
