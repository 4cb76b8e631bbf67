// One CUDA graph while it is captured, and afterwards.
#pragma once

#include <deque>

#include "plugins/cuda/api/handle.h"

namespace tenon::cuda::api {

class Recording {
 public:
  // A stream of the capture. The graph and each body of a conditional node are captured from one
  // origin, to which the branches that were forked from it must return.
  struct Lane {
    std::shared_ptr<tn_stream> handle;
    Stream* stream = nullptr;
    Lane* origin = nullptr;
    CUgraph graph = nullptr;
  };

  explicit Recording(tn_device* device);
  ~Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  const DeviceRef& device() const { return device_; }
  const std::shared_ptr<Captured>& captured() const { return captured_; }
  Lane& first() { return lanes_.front(); }

  // Throws once the recording is finished.
  void check_open() const;

  Lane& begin(CUgraph graph);
  Lane& fork(Lane& from);
  void join(Lane& lane, Lane& branch);

  // Adds a node after all that the lane has.
  void append(Lane& lane, CUgraphNodeParams& node);

  CUgraph finish();
  const std::string& graphviz(bool verbose);

 private:
  Lane& add_lane(std::unique_ptr<Stream> stream, Lane* origin);
  void follow(Stream& stream, const Stream& leader);
  void end_capture();

  DeviceRef device_;
  std::shared_ptr<Captured> captured_ = std::make_shared<Captured>();
  std::deque<Lane> lanes_;
  CUgraph graph_ = nullptr;
  bool finished_ = false;
  bool spoilt_ = false;
  std::string graphviz_;
};

}  // namespace tenon::cuda::api
