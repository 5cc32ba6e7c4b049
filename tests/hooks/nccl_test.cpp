// NCCL's algorithm is pinned, and its kernels run as they are. The symbols are from NCCL 2.28.
#include "base/text.h"
#include "tests/hooks/run_probe.h"

namespace detshim::test {

BOOST_AUTO_TEST_CASE(nccl_gets_the_ring_unless_the_user_chose) {
  const std::string read = kContext + "enter libnccl.so";
  const Output pinned = probe(read);
  CHECK_HAS(pinned.out, "[Ring]");
  CHECK_HAS(pinned.err, "steered          1  nccl.algorithm: set NCCL_ALGO=Ring");
  CHECK_LACKS(probe(read, "NCCL_ALGO=ring").err, "NOT FIXED");
  const Output chosen = probe(read, "NCCL_ALGO=NVLS");
  CHECK_HAS(chosen.out, "[NVLS]");
  CHECK_HAS(chosen.err, "NOT FIXED        1  nccl.algorithm: your NCCL_ALGO=NVLS is kept");
  for (const char* setting : {"DETSHIM_DISABLE=nccl", "DETSHIM_MODE=audit", "DETSHIM_MODE=off"})
    CHECK_HAS(probe(read, setting).out, "[unset]");
}

BOOST_AUTO_TEST_CASE(a_collective_passes_strict_mode_and_a_sum_in_the_switch_does_not) {
  const std::string ring = "_Z39ncclDevKernel_AllReduce_Sum_f32_RING_LL24ncclDevKernelArgsStorageILm4096EE ";
  const Output output = probe(kContext + "name " + ring + "extra 48 " + kLaunch, "DETSHIM_MODE=strict");
  CHECK_HAS(output.out, "cuLaunchKernel " + ring);
  CHECK_HAS(output.err, "vouched          1  nccl.collective");
  const std::string in_switch = "_Z44ncclSymkDevKernel_ReduceScatter_LDMC_sum_f3221ncclSymkDevWorkArgs4K ";
  CHECK_HAS(probe(kContext + "name " + in_switch + kLaunch, "DETSHIM_MODE=strict", 86).err,
            "NCCL_NVLS_ENABLE=0");
}

BOOST_AUTO_TEST_CASE(an_unknown_nccl_kernel_is_never_rewritten) {
  const TemporaryFolder folder;
  const std::string ptx = replaced(read_file(DETSHIM_SELF_TEST_PTX), kRewritableSymbol, "ncclNew");
  const Output output = probe(kContext + "load " + folder.write("k.ptx", ptx) + " name ncclNew " + kLaunch);
  CHECK_HAS(output.out, "cuLaunchKernel ncclNew");
  CHECK_HAS(output.err, "NCCL's kernels wait on other GPUs");
}

}  // namespace detshim::test
