// PyTorch's choices of attention and of compiled kernels.
#include "tests/hooks/run_probe.h"

namespace detshim::test {

BOOST_AUTO_TEST_CASE(pytorch_prefers_flash_attention_unless_the_user_chose) {
  const std::string read = kContext + "enter libc10.so";
  CHECK_HAS(probe(read).out, "[1]");
  CHECK_HAS(probe(read, "TORCH_CUDNN_SDPA_DEPRIORITIZED=0").out, "[0]");
  CHECK_HAS(probe(read, "DETSHIM_DISABLE=torch.attention").out, "[unset]");
}

BOOST_AUTO_TEST_CASE(only_python_starts_with_compiles_choices_pinned) {
  const std::string read = "python3 -c 'import os; print(os.environ.get(\"TORCHINDUCTOR_SHAPE_PADDING\"))'";
  BOOST_TEST(run_on_fakes(read, "").out == "0\n");
  BOOST_TEST(run_on_fakes(read, "TORCHINDUCTOR_SHAPE_PADDING=1").out == "1\n");
  for (const char* setting : {"DETSHIM_DISABLE=torch.compile", "DETSHIM_MODE=audit", "DETSHIM_MODE=off"})
    BOOST_TEST(run_on_fakes(read, setting).out == "None\n");
  CHECK_LACKS(run_on_fakes("env", "").out, "TORCHINDUCTOR");
}

BOOST_AUTO_TEST_CASE(two_forms_of_a_compiled_reduction_are_reported_only_if_they_are_timed) {
  const auto summary = [](const std::string& name, int launches) {
    std::string steps = kContext + "name " + name + " ";
    for (int i = 0; i < launches; ++i) steps += kLaunch;
    return probe(steps + "other-handle").err;
  };
  CHECK_HAS(summary("triton_red_fused_sum_0", 10), "NOT FIXED        1  torch.compile.choice");
  CHECK_LACKS(summary("triton_red_fused_sum_0", 1), "torch.compile");
  CHECK_LACKS(summary("triton_poi_fused_add_0", 10), "torch.compile");
}

}  // namespace detshim::test
