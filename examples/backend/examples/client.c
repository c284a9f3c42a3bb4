// Uses the first device of the first adapter through any loader. Include ur_api.h on the command line.

#include <stdio.h>

#define CHECK(call) if (call) return fprintf(stderr, "%s failed\n", #call), 1

int main(void) {
  ur_adapter_handle_t adapter;
  ur_platform_handle_t platform;
  ur_device_handle_t device;
  ur_context_handle_t context;
  ur_queue_handle_t queue;
  char name[256];
  CHECK(urLoaderInit(0, NULL));
  CHECK(urAdapterGet(1, &adapter, NULL));
  CHECK(urPlatformGet(adapter, 1, &platform, NULL));
  CHECK(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL));
  CHECK(urDeviceGetInfo(device, UR_DEVICE_INFO_NAME, sizeof name, name, NULL));
  CHECK(urContextCreate(1, &device, NULL, &context));
  CHECK(urQueueCreate(context, device, NULL, &queue));

  int values[4] = {1, 2, 3, 4}, nine = 9, *memory;
  CHECK(urUSMDeviceAlloc(context, device, NULL, NULL, sizeof values, (void **)&memory));
  CHECK(urEnqueueUSMMemcpy(queue, true, memory, values, sizeof values, 0, NULL, NULL));
  CHECK(urEnqueueUSMFill(queue, memory + 1, sizeof nine, &nine, 2 * sizeof nine, 0, NULL, NULL));
  CHECK(urEnqueueUSMMemcpy(queue, true, values, memory, sizeof values, 0, NULL, NULL));
  printf("%s: %d %d %d %d\n", name, values[0], values[1], values[2], values[3]);

  CHECK(urUSMFree(context, memory));
  CHECK(urQueueRelease(queue));
  CHECK(urContextRelease(context));
  CHECK(urAdapterRelease(adapter));
  CHECK(urLoaderTearDown());
}
