// PyTorch's choice of attention.
#include "tests/hooks/run_probe.h"

namespace detshim::test {

BOOST_AUTO_TEST_CASE(pytorch_prefers_flash_attention_unless_the_user_chose) {
  const std::string read = kContext + "enter libc10.so";
  CHECK_HAS(probe(read).out, "[1]");
  CHECK_HAS(probe(read, "TORCH_CUDNN_SDPA_DEPRIORITIZED=0").out, "[0]");
  CHECK_HAS(probe(read, "DETSHIM_DISABLE=torch.attention").out, "[unset]");
}

}  // namespace detshim::test
