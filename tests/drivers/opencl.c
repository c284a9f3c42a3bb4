// A test OpenCL driver, for the real ICD loader. Its platforms mix versions and extensions in ways
// that no installed driver does. It runs nothing, and appends each call of interest to $ICD_CALLS.
// Like a real driver it refuses a query that a device's version and extensions do not define.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = -30, OUT_OF_RESOURCES = -5, IL_VERSION = 0x105B, FIRST_OF_2_0 = 0x104C };
#define KHR "cl_khr_il_program"
#define COUNT(array) (sizeof array / sizeof *array)

static void *dispatch[256];

typedef struct { void **dispatch; const char *name, *version, *extensions, *il; } Device;
typedef struct { void **dispatch; const char *name, *version; Device devices[5]; } Platform;
typedef struct { void **dispatch; } Object;

static Platform platforms[] = {
    {dispatch, "broken", "OpenCL 3.0 Test", {{0}}},
    {dispatch, "ancient", "OpenCL 1.1 Test", {{dispatch, "1.1", "OpenCL 1.1 Test", "", ""}}},
    {dispatch, "new", "OpenCL 3.0 Test", {
        {dispatch, "1.2", "OpenCL 1.2 Test", "", ""},
        {dispatch, "1.2 with the extension", "OpenCL 1.2 Test", KHR, "SPIR-V_1.0"},
        {dispatch, "3.0", "OpenCL 3.0 Test", "", "SPIR-V_1.2"},
        {dispatch, "3.0 with the extension", "OpenCL 3.0 Test", "cl_khr_fp64 " KHR, "SPIR-V_1.2"},
        {dispatch, "3.0 without IL", "OpenCL 3.0 Test", "", ""},
    }},
    {dispatch, "old", "OpenCL 1.2 Test", {
        {dispatch, "alone with the extension", "OpenCL 1.2 Test", KHR " cl_khr_fp64", "SPIR-V_1.0"},
        {dispatch, "with a longer name", "OpenCL 1.2 Test", KHR "_2 x" KHR, ""},
        {dispatch, "failing its IL query", "OpenCL 1.2 Test", KHR, NULL},
    }},
};

static Object object = {dispatch};

static int note(const char *function) {
  FILE *calls = fopen(getenv("ICD_CALLS"), "a");
  fprintf(calls, "%s\n", function);
  return fclose(calls);
}

static void *made(int *status) {
  if (status) *status = 0;
  return &object;
}

#define ANSWER size_t room, void *value, size_t *needed
#define GIVE(...) return give(__VA_ARGS__, room, value, needed)
#define TEXT(text) GIVE(text, strlen(text) + 1)
#define NUMBERS(type, ...) GIVE((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static int give(const void *answer, size_t size, ANSWER) {
  if (value && room < size) return INVALID_VALUE;
  if (value) memcpy(value, answer, size);
  if (needed) *needed = size;
  return 0;
}

int clIcdGetPlatformIDsKHR(unsigned room, Platform **ids, unsigned *count) {
  for (unsigned i = 0; ids && i < room && i < COUNT(platforms); i++) ids[i] = &platforms[i];
  if (count) *count = COUNT(platforms);
  return 0;
}

static int platform_info(Platform *platform, unsigned name, ANSWER) {
  switch (name) {
  case 0x0900: TEXT("FULL_PROFILE");
  case 0x0901: TEXT(platform->version);
  case 0x0902: TEXT(platform->name);
  case 0x0903: case 0x0920: TEXT("Test");
  case 0x0904: TEXT("cl_khr_icd");
  case 0x0905: if (platform->version[7] == '3') NUMBERS(uint64_t, 0);
  }
  return INVALID_VALUE;
}

static int device_ids(Platform *platform, uint64_t type, unsigned room, Device **ids, unsigned *count) {
  unsigned found = 0;
  for (; found < COUNT(platform->devices) && platform->devices[found].name; found++)
    if (ids && found < room) ids[found] = &platform->devices[found];
  if (count) *count = found;
  return found ? 0 : OUT_OF_RESOURCES;
}

static int device_info(Device *device, unsigned name, ANSWER) {
  int extended = name == IL_VERSION && (!device->il || *device->il);
  if (name >= FIRST_OF_2_0 && device->version[7] == '1' && !extended) return INVALID_VALUE;
  switch (name) {
  case 0x1000: NUMBERS(uint64_t, 4); // A GPU.
  case 0x1005: NUMBERS(size_t, 256, 256, 256);
  case 0x1010: case 0x101F: case 0x1023: NUMBERS(uint64_t, 1 << 30); // Sizes of memory.
  case 0x102B: TEXT(device->name);
  case 0x102C: case 0x102D: case 0x102E: case 0x103F: TEXT("Test");
  case 0x102F: TEXT(device->version);
  case 0x1030: TEXT(device->extensions);
  case IL_VERSION: if (device->il) TEXT(device->il); return OUT_OF_RESOURCES;
  case 0x1004: case 0x1011 ... 0x1015: case 0x1017: case 0x101B: case 0x101E: case 0x1020:
  case 0x1025: case 0x1029: case 0x102A: case 0x1032: case 0x1040: case 0x1041: case 0x1044:
  case 0x1045: case 0x1049: case 0x1063: case 0x1064: NUMBERS(uint64_t, 0);
  }
  if (name > 0x1072) return INVALID_VALUE;
  NUMBERS(uint32_t, 0);
}

static void *create_context(void *properties, unsigned count, void *devices, void *notify, void *data, int *status) { return made(status); }
static void *create_queue(void *context, void *device, uint64_t properties, int *status) { return made(status); }
// Every buffer has the same handle, as if each were made where the last one was freed.
static void *create_buffer(void *context, uint64_t flags, size_t size, void *host, int *status) { return made(status); }
static void *create_kernel(void *program, const char *name, int *status) { return made(status); }
static void *create_with_il(void *context, void *il, size_t size, int *status) { note("clCreateProgramWithIL"); return made(status); }
static void *create_with_il_khr(void *context, void *il, size_t size, int *status) { note("clCreateProgramWithILKHR"); return made(status); }
static int build_info(void *program, void *device, unsigned name, ANSWER) { TEXT(""); }
static int kernel_info(void *kernel, unsigned name, ANSWER) { NUMBERS(uint32_t, 2); }
static int group_info(void *kernel, void *device, unsigned name, ANSWER) { NUMBERS(size_t, 0, 0, 0); }
static int set_argument(void *kernel, unsigned index) { return note(index ? "clSetKernelArg 1" : "clSetKernelArg 0"); }
static int launch(void) { return note("clEnqueueNDRangeKernel"); }
static int flush(void) { return note("clFlush"); }
static int succeed(void) { return 0; }

void *clGetExtensionFunctionAddress(const char *name) {
  if (!strcmp(name, "clIcdGetPlatformIDsKHR")) return clIcdGetPlatformIDsKHR;
  if (!strcmp(name, "clGetPlatformInfo")) return platform_info;
  return strcmp(name, "clCreateProgramWithILKHR") ? NULL : create_with_il_khr;
}

static void *extension(Platform *platform, const char *name) { return clGetExtensionFunctionAddress(name); }

// The positions are those of cl_khr_icd's table.
static void *dispatch[256] = {
    [1] = platform_info, [2] = device_ids, [3] = device_info, [4] = create_context, [9] = create_queue,
    [14] = create_buffer, [33] = build_info, [34] = create_kernel, [38] = set_argument,
    [39] = kernel_info, [40] = group_info, [46] = flush, [59] = launch, [107] = extension,
    [138] = create_with_il,
    // Releasing contexts, queues, buffers, programs and kernels; building; finishing.
    [7] = succeed, [11] = succeed, [18] = succeed, [29] = succeed, [37] = succeed, [30] = succeed,
    [47] = succeed,
};
