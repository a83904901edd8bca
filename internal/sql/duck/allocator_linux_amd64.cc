// DuckDB brings jemalloc, but uses it only for buffers. Parsing and planning make many small objects,
// and with those in it too, a short statement takes a fifth less time than with glibc's allocator.

#include <cstddef>
#include <new>

extern "C" void *duckdb_je_malloc(std::size_t);
extern "C" void duckdb_je_free(void *);

void *operator new(std::size_t size) {
	if (void *memory = duckdb_je_malloc(size)) {
		return memory;
	}
	throw std::bad_alloc();
}

void operator delete(void *memory) noexcept { duckdb_je_free(memory); }

void operator delete(void *memory, std::size_t) noexcept { duckdb_je_free(memory); }
