// SPIR-V only: reads a clock before and after some work. `build` sets SCOPE.
ulong __attribute__((overloadable)) __spirv_ReadClockKHR_Rulong(int scope);

KERNEL time_work(GLOBAL volatile ulong *times) {
  times[0] = __spirv_ReadClockKHR_Rulong(SCOPE);
  for (uint round = 0; round < 100000; round++)
    times[2]++;
  times[1] = __spirv_ReadClockKHR_Rulong(SCOPE);
}
