// Launches a blueprint's steps on a stream.
#pragma once

#include "plugins/cuda/plan/workshop.h"

namespace tenon::cuda {

// A blueprint with what it needs on one device.
struct LoadedBlueprint {
  LoadedBlueprint(Device& device, const tn_part& part);

  CUcontext context;
  Workshop& workshop;
  Blueprint blueprint;
  std::vector<std::shared_ptr<const Function>> functions;  // one for each kernel
  std::shared_ptr<void> tickets;
  std::vector<int64_t> words;  // a kernel's arguments; kept, so that a run allocates nothing
};

class Queue final : public Launcher {
 public:
  // The work is for `owner`, and goes to `stream`, which may be another one that records it.
  Queue(LoadedBlueprint& plan, const tn_run& run, Stream& owner, CUstream stream)
      : plan_(plan),
        run_(run),
        stream_(stream),
        fault_(owner.fault()),
        has_all_sms_(owner.context() == plan.context) {}

  // Returns the host's effort, counted in launches.
  int run_steps();

  // The same, while the GPU notes in `clocks` when each step began and when the last one ended.
  // `stamp` is a kernel that does nothing else.
  void run_timed_steps(const Function& stamp, u64* clocks);

  int64_t operator()(const Size& size) const override;
  void launch(KernelId id, Grid grid, std::span<const int64_t> numbers) override;
  bool has_room(KernelId id, int cluster_size) const override;
  void multiply(const DenseProduct& product) override;
  void call(const sdk::Custom& custom) override;

 private:
  void run_step(size_t index);
  void start(const Function& function, const Kernel& kernel, Grid grid,
             std::span<const int64_t> numbers);
  void before_foreign_work();
  void* address(const Place& place) const;  // of the storage that the twin has in its place
  char* start_of(sdk::StorageId id) const;

  LoadedBlueprint& plan_;
  const sdk::Schedule& schedule_ = plan_.blueprint.schedule;
  const tn_run& run_;
  CUstream stream_;
  Fault* fault_;
  bool has_all_sms_;
  const Function* stamp_ = nullptr;
  u64* clock_ = nullptr;             // for the next kernel to fill in
  const sdk::Twin* twin_ = nullptr;  // of the group that is being launched
  Upcoming upcoming_{};
  bool behind_own_kernel_ = false;
  int effort_ = 0;
};

}  // namespace tenon::cuda
