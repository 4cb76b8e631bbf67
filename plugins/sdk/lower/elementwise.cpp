// Elementwise ops, with FILL and ARANGE.
#include "common/types.h"
#include "plugins/sdk/lower/lowering.h"

namespace tenon::sdk {
namespace {

Register arange(const Lowering& in, Builder& b) {
  const double start = in.real(TN_ATTR_VALUE);
  const double step = in.real(TN_ATTR_SCALE);
  if (is_float(in.node().type)) {
    return b.add(b.mul(b.cast(b.position(0), TN_F32), b.real(step)), b.real(start));
  }
  return b.add(b.mul(b.position(0), b.number(TN_I64, step)), b.number(TN_I64, start));
}

Register elementwise(const Lowering& in, Builder& b) {
  std::array<Register, 3> args{no_register, no_register, no_register};
  for (size_t i = 0; i < in.node().input_count; ++i) args[i] = b.load(in.input(i));
  const Register x = args[0];
  const auto attribute = [&](tn_attr_tag tag) { return b.real(in.real(tag)); };
  switch (in.node().op) {
    case TN_OP_FILL:
      return b.number(in.node().type, in.real(TN_ATTR_VALUE));
    case TN_OP_ARANGE:
      return arange(in, b);
    case TN_OP_SCALE: {
      const Register scaled = in.real(TN_ATTR_SCALE) == 1 ? x : b.mul(x, attribute(TN_ATTR_SCALE));
      return in.real(TN_ATTR_VALUE) == 0 ? scaled : b.add(scaled, attribute(TN_ATTR_VALUE));
    }
    case TN_OP_CLAMP: {
      const Register raised = b.apply(TN_OP_MAXIMUM, x, attribute(TN_ATTR_LOW));
      return b.apply(TN_OP_MINIMUM, raised, attribute(TN_ATTR_HIGH));
    }
    case TN_OP_RELU:
      return b.apply(TN_OP_MAXIMUM, x, b.real(0));
    case TN_OP_LEAKY_RELU: {
      if (const auto slope = static_cast<float>(in.real(TN_ATTR_SCALE)); slope > 0 && slope <= 1)
        return b.apply(TN_OP_MAXIMUM, x, b.mul(x, b.real(slope)));
      const Register positive = b.apply(TN_OP_GREATER, x, b.real(0));
      return b.apply(TN_OP_WHERE, positive, x, b.mul(x, attribute(TN_ATTR_SCALE)));
    }
    default:
      return b.apply(in.node().op, x, args[1], args[2]);
  }
}

}  // namespace

View lower_elementwise(Lowering& in) {
  Builder b = in.program(in.shape());
  return in.yield(b, elementwise(in, b));
}

}  // namespace tenon::sdk
