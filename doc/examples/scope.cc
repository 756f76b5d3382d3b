/* scope.cc - a scope guard that ends a timed event on every way out, an exception included.
 *
 *	c++ scope.cc -o scope $(pkg-config --cflags --libs flightrec)
 */
#include <flightrec.h>

#include <cstdio>
#include <stdexcept>
#include <string>
#include <utility>

template <typename End> class Timed
{
public:
	Timed(frec_ticks began, End end) : began_(began), end_(std::move(end))
	{
	}
	Timed(Timed &&other) noexcept : began_(other.began_), end_(std::move(other.end_))
	{
		other.began_ = 0;
	}
	~Timed()
	{
		if (began_)
			end_(began_);
	}

private:
	frec_ticks began_; /* 0 if the event is disabled, or has moved to another guard */
	End end_;
};

template <typename End> Timed<End> timed(frec_ticks began, End end)
{
	return Timed<End>(began, std::move(end));
}

/* Takes the handle and the values of an event that has fields. The values are read when the scope
 * ends, so declare their variables before the guard. */
#define TIMED_SCOPE(handle, ...)                                                \
	auto timed_##handle = timed(FREC_BEGIN(handle), [&](frec_ticks began) { \
		FREC_END(handle, began, __VA_ARGS__);                           \
	})

FREC_EVENT(parsing, "app.Parse", FREC_TIMED | FREC_STACK, FREC_STRN(text), FREC_BOOL(valid));

static int parse(const std::string &text)
{
	bool valid = false;
	TIMED_SCOPE(parsing, text.data(), text.size(), valid);

	int number = std::stoi(text);
	valid = true;
	return number;
}

int main()
{
	if (frec_start("dir=rec"))
		std::fprintf(stderr, "not recording: %s\n", frec_error());

	for (const char *text : { "42", "many" }) {
		try {
			std::printf("%d\n", parse(text));
		} catch (const std::invalid_argument &) {
			std::printf("'%s' is no number\n", text);
		}
	}
}
