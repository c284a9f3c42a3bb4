// Prints "adapter BACKEND" for each adapter and "device NAME" for each device.

#include <stdio.h>
#include <stdlib.h>

#define MAX 16
#define CHECK(call) if (call) { fprintf(stderr, "%s failed\n", #call); exit(1); }

static void list_devices(ur_platform_handle_t platform) {
  ur_device_handle_t devices[MAX];
  uint32_t count;
  CHECK(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, MAX, devices, &count));
  for (uint32_t i = 0; i < count && i < MAX; i++) {
    char name[1024];
    CHECK(urDeviceGetInfo(devices[i], UR_DEVICE_INFO_NAME, sizeof name, name, NULL));
    printf("device %s\n", name);
  }
}

int main(void) {
  ur_adapter_handle_t adapters[MAX];
  uint32_t adapter_count;
  CHECK(urLoaderInit(0, NULL));
  CHECK(urAdapterGet(0, NULL, &adapter_count));
  if (adapter_count) CHECK(urAdapterGet(adapter_count, adapters, NULL));
  for (uint32_t i = 0; i < adapter_count; i++) {
    ur_backend_t backend;
    CHECK(urAdapterGetInfo(adapters[i], UR_ADAPTER_INFO_BACKEND, sizeof backend, &backend, NULL));
    printf("adapter %d\n", backend);
    ur_platform_handle_t platforms[MAX];
    uint32_t count;
    CHECK(urPlatformGet(adapters[i], MAX, platforms, &count));
    for (uint32_t j = 0; j < count && j < MAX; j++) list_devices(platforms[j]);
  }
  CHECK(urLoaderTearDown());
}
