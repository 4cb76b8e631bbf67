// How a kernel reports an index that is out of range. Host code and GPU code both include this.
#pragma once

namespace tenon::cuda {

enum FaultKind : unsigned { no_fault = 0, read_fault = 1, write_fault = 2 };

// One for each stream, in host memory that the GPU writes directly. `kind` is written last.
struct Fault {
  long long index;
  long long limit;  // the size of the axis
  unsigned kind;
};

}  // namespace tenon::cuda
