// Streams weights through a device: adds updates to them, and casts or quantises the sum.
#pragma once

#include <tenon/tenon.hpp>

#include <functional>
#include <future>
#include <map>

#include "apps/tools/weights/source.h"

namespace tenon::tools {

// The update B·A, for each matrix of a stack.
struct LowRank {
  int64_t rank = 0;
  std::vector<float> b;  // [matrices, rows, rank], with the scale already applied
  std::vector<float> a;  // [matrices, rank, columns]
};

struct Term {
  Source source;
  float weight = 1;
};

// The sum of terms of one shape and of updates, in a type.
struct Recoding {
  std::vector<Term> terms;
  tn::Type type = tn::f32;
  std::vector<LowRank> updates = {};
  std::vector<float> importance = {};  // [matrices, columns], or empty

  bool is_copy() const {
    return terms.size() == 1 && terms[0].weight == 1 && updates.empty() &&
           terms[0].source.type == type;
  }
};

// Throws unless a Recoder can do more with `source` than copy it.
void check_computable(const Source& source);

class Recoder {
 public:
  // Gets the result in pieces. Each stays as it is until the next but one is being made, so it can
  // be written meanwhile.
  using Sink = std::function<void(const char* data, uint64_t bytes)>;

  explicit Recoder(tn::Device device);

  // Starts compiling what run() will need, so that a GPU's kernels are built side by side.
  void prepare(const Recoding& recoding);

  // Unless it only copies, it throws if the result is not finite.
  void run(const Recoding& recoding, const Sink& sink);

  std::vector<char> bytes(const Recoding& recoding);
  std::vector<float> floats(const Recoding& recoding);

 private:
  // Memory that is reused from piece to piece.
  struct Slot {
    std::vector<char> scratch;
    tn::Buffer device;
    tn::Buffer host;  // the same memory, or pinned memory beside it
  };

  const std::shared_future<tn::Plan>& plan_for(const Recoding& recoding);
  tn::Tensor room(Slot& slot, tn::Type type, tn::Dims shape) const;
  tn::Tensor input(Slot& slot, tn::Type type, tn::Dims shape, const void* data) const;
  const char* output(const Slot& slot, const tn::Tensor& tensor) const;
  const char* compute(const Recoding& recoding, int64_t matrix, int64_t first, int64_t count,
                      Slot& result);
  int64_t piece_rows(const Recoding& recoding) const;

  tn::Device device_;
  bool is_host_;
  tn::Arena arena_ = tn::Arena::create();
  std::map<std::string, std::shared_future<tn::Plan>> plans_;
  std::map<std::string, Slot> inputs_;
  Slot results_[2];
  Slot sums_;
  size_t turn_ = 0;
};

}  // namespace tenon::tools
