// PyTorch's choice of attention.
#include "tests/hooks/run_probe.h"

namespace detshim::test {

BOOST_AUTO_TEST_CASE(pytorch_prefers_flash_attention_where_cudnns_has_no_remedy) {
  const std::string read = kContext + "enter libc10.so";
  CHECK_HAS(probe(read).out, "[unset]");
  CHECK_HAS(probe(read, "DETSHIM_DISABLE=cudnn.attention").out, "[1]");
  // The second GPU is not a Hopper.
  const std::string mixed = kContext + read;
  CHECK_HAS(probe(mixed, "FAKE_GPUS=2").out, "[1]");
  CHECK_HAS(probe(mixed, "FAKE_GPUS=2 TORCH_CUDNN_SDPA_DEPRIORITIZED=0").out, "[0]");
  CHECK_HAS(probe(mixed, "FAKE_GPUS=2 DETSHIM_DISABLE=torch.attention").out, "[unset]");
}

}  // namespace detshim::test
