// Encoding floats as quantised blocks.
#include "common/error.h"
#include "plugins/cpu/passes/pass.h"

namespace tenon::cpu {

std::unique_ptr<Pass> make_pass(const sdk::Quantize& /*work*/, const Setup& /*setup*/) {
  fail(TN_UNSUPPORTED, "cpu: this build cannot quantise");
}

}  // namespace tenon::cpu
