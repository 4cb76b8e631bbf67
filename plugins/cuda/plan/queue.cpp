#include "plugins/cuda/plan/queue.h"

#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/types.h"
#include "plugins/cuda/device/custom_op.h"
#include "plugins/cuda/device/memory.h"
#include "plugins/cuda/plan/constant.h"

namespace tenon::cuda {
namespace {

// Choosing an algorithm takes cuBLASLt about as long as this many launches.
constexpr int blas_effort = 8;

}  // namespace

LoadedBlueprint::LoadedBlueprint(Device& device, const tn_part& part)
    : context(device.context()),
      workshop(Workshop::of(device)),
      blueprint(part, workshop.chip()),
      functions(workshop.load(blueprint.kernels)) {
  for (Kernel& kernel : blueprint.kernels) std::string().swap(kernel.source);
  if (blueprint.ticket_count == 0) return;
  const BesideCapture beside;
  const uint64_t bytes = blueprint.ticket_count * sizeof(u32);
  tickets = allocate_plain(device, bytes);
  workshop.stream().fill(tickets.get(), 0, bytes);
  workshop.stream().wait();
}

int Queue::run_steps() {
  for (size_t index = 0; index < schedule_.groups.size(); ++index) run_step(index);
  return effort_;
}

void Queue::run_timed_steps(const Function& stamp, u64* clocks) {
  stamp_ = &stamp;
  for (size_t index = 0; index < schedule_.groups.size(); ++index) {
    clock_ = clocks + index;
    run_step(index);
  }
  clock_ = clocks + schedule_.groups.size();
  before_foreign_work();
}

// The range names the launches for NVIDIA's profilers. Without one attached, it costs nothing.
void Queue::run_step(size_t index) {
  struct Range {
    explicit Range(const std::string& label) { nvtxRangePushA(label.c_str()); }
    ~Range() { nvtxRangePop(); }
  };
  const Range range(schedule_.groups[index].label);
  const Prefetch& next = plan_.blueprint.prefetches[index];
  const auto matrix = [&](sdk::StorageId id) {
    return id == sdk::no_storage ? nullptr : start_of(id);
  };
  upcoming_ = {{matrix(next.matrices[0]), matrix(next.matrices[1])},
               next.tiles,
               next.tile_bytes,
               next.bytes};
  twin_ = &plan_.blueprint.twins[index];
  plan_.blueprint.steps[twin_->original](*this);
}

int64_t Queue::operator()(const Size& size) const {
  return size.at({run_.symbols, schedule_.bounds.size()});
}

void Queue::launch(KernelId id, Grid grid, std::span<const int64_t> numbers) {
  start(*plan_.functions[id], plan_.blueprint.kernels[id], grid, numbers);
}

bool Queue::has_room(KernelId id, int cluster_size) const {
  return cluster_size == 1 || has_all_sms_ ||
         plan_.functions[id]->clusters(cluster_size, stream_) > 0;
}

void Queue::start(const Function& function, const Kernel& kernel, Grid grid,
                  std::span<const int64_t> numbers) {
  CommonArguments common{fault_, static_cast<char*>(run_.arena) + schedule_.arena_bytes,
                         static_cast<u32*>(plan_.tickets.get()), std::exchange(clock_, nullptr),
                         upcoming_};
  std::ranges::copy(numbers, common.numbers);
  std::vector<int64_t>& words = plan_.words;
  words.resize(sizeof common / sizeof(int64_t));
  std::memcpy(words.data(), &common, sizeof common);
  // Each array has a spare entry, since none may be empty.
  for (const Size& size : kernel.symbols) words.push_back((*this)(size));
  words.push_back(0);
  for (const sdk::StorageId storage : kernel.storages)
    words.push_back(reinterpret_cast<int64_t>(address({storage})));
  words.push_back(0);
  // Behind work that is not ours, a kernel waits in full. That is what settles the inputs.
  const bool early =
      std::exchange(behind_own_kernel_, true) && plan_.blueprint.chip.overlaps_kernels();
  function.launch(stream_, grid, words.data(), early);
  ++effort_;
}

void Queue::before_foreign_work() {
  if (clock_ != nullptr) start(*stamp_, {}, 1, {});
  behind_own_kernel_ = false;
}

void Queue::multiply(const DenseProduct& product) {
  before_foreign_work();
  const auto type = [&](const Place& place) { return schedule_.storages[place.storage].type; };
  const Blas::Memory memory{type(product.x.place),
                            type(product.result),
                            address(product.x.place),
                            address(product.weights.place),
                            product.addend ? address(*product.addend) : nullptr,
                            address(product.result),
                            address(product.workspace)};
  plan_.workshop.blas().multiply(product, memory, stream_);
  effort_ += blas_effort;
}

void Queue::call(const sdk::Custom& custom) {
  before_foreign_work();
  const auto first = [&](const sdk::View& view) {
    return address({view.storage, (*this)(view.layout.offset)});
  };
  std::vector<void*> inputs(custom.inputs.size());
  std::ranges::transform(custom.inputs, inputs.begin(), first);
  static_cast<const CustomOp*>(custom.object)
      ->launch(inputs, first(custom.result), (*this)(product(custom.result.shape)), stream_);
  ++effort_;
}

void* Queue::address(const Place& place) const {
  return start_of(twin_->in_place_of(place.storage)) +
         bytes_of(schedule_.storages[place.storage].type, place.offset);
}

char* Queue::start_of(sdk::StorageId id) const {
  const sdk::Storage& storage = schedule_.storages[id];
  return static_cast<char*>(storage.role == sdk::Storage::Role::constant
                                ? static_cast<const Constant*>(storage.constant)->address()
                                : storage.address(run_));
}

}  // namespace tenon::cuda
