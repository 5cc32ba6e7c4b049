// Audit, strict mode and verification, with whole programs on the GPU.
#include <boost/test/unit_test.hpp>

#include "tests/support/process.h"

namespace detshim::test {
namespace {

Output run_with(const std::string& options, const std::string& program = DETSHIM_EMBEDDING) {
  return run(quoted(DETSHIM_COMMAND) + " run " + options + " -- " + quoted(program));
}

double error_in(const Output& output) { return std::stod(output.out.substr(output.out.find("error") + 5)); }

const std::string kUnpatched = "--disable rewrite.patch";
const std::string kSigned = "--db " + quoted(DETSHIM_EMBEDDING_SIGNATURE);

}  // namespace

BOOST_AUTO_TEST_CASE(an_unknown_atomic_kernel_is_named_and_strict_mode_stops_it) {
  const Output warned = run_with(kUnpatched);
  CHECK_HAS(warned.err,
            "warning: not fixed: acme::accumulate: it adds floats with atomics, and cannot be rewritten: it "
            "was built without PTX for this GPU [embedding]");
  BOOST_TEST(warned.out != run_with(kUnpatched).out);
  const Output stopped = run_with(kUnpatched + " --mode strict");
  BOOST_TEST((stopped.status == 86 && stopped.out.empty()));
}

BOOST_AUTO_TEST_CASE(by_default_it_is_patched) {
  const Output fixed = run_with("--mode strict");
  BOOST_TEST((fixed.status == 0 && error_in(fixed) < 1e-4), fixed.err);
  BOOST_TEST(fixed.out == run_with("--mode strict").out);
}

BOOST_AUTO_TEST_CASE(a_signature_alone_fixes_it_and_audit_mode_does_not) {
  const Output fixed = run_with(kSigned + " --mode strict");
  BOOST_TEST((fixed.status == 0 && error_in(fixed) < 1e-4));
  const Output verified = run_with(kSigned + " --verify");
  BOOST_TEST(verified.out == fixed.out);
  CHECK_HAS(verified.err, "verified         1  acme.accumulate");
  const Output audited = run_with(kSigned + " --mode audit");
  CHECK_HAS(audited.err, "FIXABLE          1  acme.accumulate");
  BOOST_TEST(audited.out != run_with(kSigned + " --mode audit").out);
}

BOOST_AUTO_TEST_CASE(hand_made_graph_nodes_and_their_updates_are_reported) {
  const Output output = run_with(kUnpatched, DETSHIM_GRAPH_PROBE);
  BOOST_TEST(output.status == 0);
  CHECK_HAS(output.err, "4 graph nodes set by hand");
  CHECK_HAS(output.err, "clean            1");
  CHECK_HAS(output.err, "NOT FIXED        2  tf.unsorted_segment.real");
  CHECK_HAS(output.err, "control: it adds floats with atomics");
  BOOST_TEST(run_with("--mode strict", DETSHIM_GRAPH_PROBE).status == 86);
}

BOOST_AUTO_TEST_CASE(verification_catches_a_kernel_that_changed_its_meaning) {
  BOOST_TEST(error_in(run_with(kSigned, DETSHIM_DRIFTED)) > 0.1);
  const Output caught = run_with(kSigned + " --verify", DETSHIM_DRIFTED);
  CHECK_HAS(caught.err, "MISMATCH         1  acme.accumulate");
  BOOST_TEST(error_in(caught) < 1e-3);
  BOOST_TEST(run_with(kSigned + " --verify --mode strict", DETSHIM_DRIFTED).status == 86);
}

}  // namespace detshim::test
