// See DeviceContext's constructor.
extern "C" __global__ void detshim_nothing() {}
