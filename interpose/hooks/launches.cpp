// The entry points through which kernels are launched.
#include <vector_types.h>

#include "interpose/binding/define.h"
#include "interpose/launch/dispatch.h"
#include "interpose/loader/known_addresses.h"
#include "interpose/report/startup.h"
#include "interpose/report/summary.h"

namespace detshim {
namespace {

enum class NullStream : std::uint8_t { legacy, per_thread };
using LaunchFunction = CUresult (*)(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                    unsigned, CUstream, void**, void**);
using LaunchExFunction = CUresult (*)(const CUlaunchConfig*, CUfunction, void**, void**);
using LaunchCooperativeFunction = CUresult (*)(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned,
                                               unsigned, unsigned, CUstream, void**);

// Replacements are launched through the legacy entry point, where null means another stream.
template <NullStream kNull>
CUstream explicit_stream(CUstream stream) {
  return !stream && kNull == NullStream::per_thread ? CU_STREAM_PER_THREAD : stream;
}

constinit CUlaunchAttribute cooperative{
    .id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .pad = {}, .value = {.cooperative = 1}};

}  // namespace

template <NullStream kNull>
[[gnu::noinline]] CUresult on_launch(LaunchFunction real, CUfunction kernel, unsigned grid_x, unsigned grid_y,
                                     unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                                     unsigned shared_bytes, CUstream stream, void** parameters,
                                     void** extra) {
  const auto original = [&] {
    return real(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, parameters,
                extra);
  };
  return dispatch({kernel,
                   {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                    explicit_stream<kNull>(stream), nullptr, 0},
                   parameters,
                   extra},
                  std::cref(original));
}

template <NullStream kNull>
[[gnu::noinline]] CUresult on_launch_ex(LaunchExFunction real, const CUlaunchConfig* config,
                                        CUfunction kernel, void** parameters, void** extra) {
  const auto original = [&] { return real(config, kernel, parameters, extra); };
  if (!config) return original();
  Launch launch{kernel, *config, parameters, extra};
  launch.config.hStream = explicit_stream<kNull>(config->hStream);
  return dispatch(launch, std::cref(original));
}

template <NullStream kNull>
[[gnu::noinline]] CUresult on_launch_cooperative(LaunchCooperativeFunction real, CUfunction kernel,
                                                 unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                                 unsigned block_x, unsigned block_y, unsigned block_z,
                                                 unsigned shared_bytes, CUstream stream, void** parameters) {
  const auto original = [&] {
    return real(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, parameters);
  };
  return dispatch({kernel,
                   {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                    explicit_stream<kNull>(stream), &cooperative, 1},
                   parameters,
                   nullptr},
                  std::cref(original));
}

// The runtime passes the launch on to the driver, where it is handled. This hook notices if it is not.
int on_runtime_launch(int (*real)(const void*, dim3, dim3, void**, std::size_t, CUstream), const void* kernel,
                      dim3 grid, dim3 block, void** parameters, std::size_t shared_bytes, CUstream stream) {
  const std::uint64_t before = launches_on_this_thread;
  const int status = real(kernel, grid, block, parameters, shared_bytes, stream);
  if (launches_on_this_thread != before) {
    trusted_runtimes.add(reinterpret_cast<const void*>(real));
  } else if (status == 0) {
    start_up();
    tally(Outcome::not_fixed, "cudaLaunchKernel",
          "the runtime reached the driver by a route that is not hooked")
        .add();
  }
  return status;
}

DETSHIM_LAUNCH_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim
