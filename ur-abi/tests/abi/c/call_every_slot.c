// Calls each function named on the command line through the loader that it is linked to, and
// prints what the spy adapter saw: "NAME right|wrong by-handle|by-getter".

#include <dlfcn.h>
#include <stdio.h>

extern void *spy_function;
extern int spy_by_handle;
void *spy_lookup(const char *name);
void **spy_handle_table(void);

#define MAX_ARGS 18

int main(int argc, char **argv) {
  if (urLoaderInit(0, NULL) != UR_RESULT_SUCCESS) return 1;
  void **table = spy_handle_table();
  // Slot 0, urAdapterGet, is never reached by handle. Pointing it at the table makes the table a
  // handle too, so that one argument can pass for a handle or for an array of handles.
  table[0] = table;

  for (int i = 1; i < argc; i++) {
    void *a[MAX_ARGS];
    for (int j = 0; j < MAX_ARGS; j++) a[j] = table;
    ur_result_t (*function)(void *, ...) = dlsym(RTLD_DEFAULT, argv[i]);
    spy_function = NULL;
    function(a, a + 1, a + 2, a + 3, a + 4, a + 5, a + 6, a + 7, a + 8, a + 9, a + 10, a + 11,
             a + 12, a + 13, a + 14, a + 15, a + 16, a + 17);
    bool right = spy_function && spy_function == spy_lookup(argv[i]);
    printf("%s %s %s\n", argv[i], right ? "right" : "wrong", spy_by_handle ? "by-handle" : "by-getter");
    fflush(stdout);
  }
}
