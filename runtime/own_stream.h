#pragma once

#include <memory>

#include "runtime/driver.h"

namespace detshim {

// Work on it waits for none of the program's.
inline std::unique_ptr<CUstream_st, PFN_cuStreamDestroy_v4000> own_stream() {
  CUstream stream = nullptr;
  check(driver().StreamCreate(&stream, CU_STREAM_NON_BLOCKING), "create a stream");
  return {stream, driver().StreamDestroy};
}

}  // namespace detshim
