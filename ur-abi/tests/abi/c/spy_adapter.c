// An adapter with the dispatch tables of the library OURS, in which each slot only records the
// function that OURS has there. TABLES(X) lists the getters.

#include <dlfcn.h>
#include <stdlib.h>

#define MAX_SLOTS 512

// What the last call reached: our function, and whether through a handle's table or a getter's.
void *spy_function;
int spy_by_handle;

// Slots copied by getters come first, then those behind handles.
static void *functions[2 * MAX_SLOTS];
static int copied;

static ur_result_t record(int slot) {
  spy_function = functions[slot];
  spy_by_handle = slot >= MAX_SLOTS;
  return UR_RESULT_ERROR_UNKNOWN; // so that the loader reads no output
}

// Applies X to the octal numbers 00000 to 01777.
#define X8(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define X64(X, n) X8(X, n##0) X8(X, n##1) X8(X, n##2) X8(X, n##3) X8(X, n##4) X8(X, n##5) X8(X, n##6) X8(X, n##7)
#define X512(X, n) X64(X, n##0) X64(X, n##1) X64(X, n##2) X64(X, n##3) X64(X, n##4) X64(X, n##5) X64(X, n##6) X64(X, n##7)
#define X1024(X) X512(X, 00) X512(X, 01)

#define DEFINE_SPY(n) static ur_result_t spy##n(void) { return record(n); }
#define LIST_SPY(n) spy##n,
X1024(DEFINE_SPY)
static void *spies[] = {X1024(LIST_SPY)};

void *spy_lookup(const char *name) {
  void *library = dlopen(getenv("OURS"), RTLD_NOW);
  if (!library) abort();
  return dlsym(library, name);
}

static ur_result_t get_table(const char *getter, ur_api_version_t version, void **out) {
  void *table[MAX_SLOTS] = {0};
  ur_result_t (*get)(ur_api_version_t, void **) = spy_lookup(getter);
  ur_result_t result = get(version, table);
  for (int i = 0; table[i]; i++) {
    functions[copied] = table[i];
    out[i] = spies[copied++];
  }
  return result;
}

#define DEFINE_GETTER(name) \
  ur_result_t spy_##name(ur_api_version_t version, void **out) __asm__(#name); \
  ur_result_t spy_##name(ur_api_version_t version, void **out) { return get_table(#name, version, out); }
TABLES(DEFINE_GETTER)

// The spies for the table that the first word of a real handle points to.
void **spy_handle_table(void) {
  ur_adapter_handle_t adapter;
  typeof(&urAdapterGet) get = spy_lookup("urAdapterGet");
  if (get(1, &adapter, NULL) != UR_RESULT_SUCCESS) abort();
  for (int i = 0; i < MAX_SLOTS; i++) functions[MAX_SLOTS + i] = (*(void ***)adapter)[i];
  return &spies[MAX_SLOTS];
}
