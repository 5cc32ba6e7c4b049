// The scratch that graphs have captured. Copies of one graph can run at the same time, so each executable has
// to claim it, and all but one get other memory in its place.
#pragma once

#include <cuda.h>

#include <memory>
#include <vector>

namespace detshim {

struct CapturedRange {
  cuuint64_t capture;
  CUcontext context;
  CUdeviceptr begin;
  CUdeviceptr end;
};

// It counts while the result is held.
std::shared_ptr<const CapturedRange> note_captured(const CapturedRange& range);

std::vector<CapturedRange> captured_ranges();

// Where the memory starts that stands for `whole`, which spans all of one capture's ranges. Nothing else gets
// it while this is held. Throws DriverError.
using ScratchClaim = std::shared_ptr<const CUdeviceptr>;
ScratchClaim claim_scratch(const CapturedRange& whole);

}  // namespace detshim
