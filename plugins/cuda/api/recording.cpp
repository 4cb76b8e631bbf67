#include "plugins/cuda/api/recording.h"

#include <sys/mman.h>
#include <unistd.h>

#include "plugins/cuda/compiler/files.h"

namespace tenon::cuda::api {

// The relaxed mode lets any thread end the capture, and lets other work go on meanwhile.
constexpr CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;

Recording::Recording(tn_device* device) : device_(device) {}

Recording::~Recording() {
  clean_up(device_->context(), [&] {
    end_capture();
    if (graph_ != nullptr) driver().GraphDestroy(graph_);
  });
}

void Recording::check_open() const {
  if (finished_) fail(TN_INVALID_ARGUMENT, "the builder is finished, and takes no more work");
}

Recording::Lane& Recording::add_lane() {
  check_open();
  auto stream = std::make_unique<Stream>(*device_);
  Stream* object = stream.get();
  return lanes_.emplace_back(Lane{
      {adopt_stream(device_.handle(), std::move(stream)), sdk::host().stream_release}, object});
}

Recording::Lane& Recording::begin(CUgraph graph) {
  const ContextScope scope(device_->context());
  Lane& lane = add_lane();
  lane.origin = &lane;
  lane.stream->expose();
  CUstream stream = lane.stream->handle();
  if (graph == nullptr) {
    TN_CU(StreamBeginCapture, stream, capture_mode);
  } else {
    TN_CU(StreamBeginCaptureToGraph, stream, graph, nullptr, nullptr, 0, capture_mode);
  }
  lane.capturing = true;
  CUstreamCaptureStatus status{};
  TN_CU(StreamGetCaptureInfo, stream, &status, nullptr, &lane.graph, nullptr, nullptr, nullptr);
  lane.stream->capture_into(captured_);
  return lane;
}

Recording::Lane& Recording::fork(Lane& from) {
  Lane& lane = add_lane();
  lane.origin = from.origin;
  lane.graph = from.graph;
  join(lane, from);
  lane.capturing = true;
  lane.stream->capture_into(captured_);
  return lane;
}

void Recording::join(Lane& lane, Lane& branch) {
  if (lane.origin != branch.origin) {
    fail(TN_INVALID_ARGUMENT, "only branches of one graph, or of one body, can be joined");
  }
  Event end(*device_);
  end.record(*branch.stream);
  end.hold(*lane.stream);
}

void Recording::append(Lane& lane, CUgraphNodeParams& node) {
  check_open();
  const ContextScope scope(device_->context());
  CUstream stream = lane.stream->handle();
  CUstreamCaptureStatus status{};
  const CUgraphNode* before = nullptr;
  const CUgraphEdgeData* edges = nullptr;
  size_t count = 0;
  TN_CU(StreamGetCaptureInfo, stream, &status, nullptr, nullptr, &before, &edges, &count);
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
    check(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "capturing");
  CUgraphNode added = nullptr;
  TN_CU(GraphAddNode, &added, lane.graph, before, edges, count, &node);
  TN_CU(StreamUpdateCaptureDependencies, stream, &added, nullptr, 1,
        CU_STREAM_SET_CAPTURE_DEPENDENCIES);
}

// Later lanes go first: branches before their origin, and bodies before the graph around them.
void Recording::end_capture() {
  if (std::exchange(finished_, true)) return;
  for (auto lane = lanes_.rbegin(); lane != lanes_.rend(); ++lane) {
    if (!lane->capturing) continue;
    const tn_status status = guard(drop_failure, [&] {
      CUgraph body = nullptr;
      if (lane->origin != &*lane) return join(*lane->origin, *lane);
      TN_CU(StreamEndCapture, lane->stream->handle(), &*lane == &first() ? &graph_ : &body);
    });
    spoilt_ = spoilt_ || status != TN_OK;
  }
}

CUgraph Recording::finish() {
  const ContextScope scope(device_->context());
  end_capture();
  if (spoilt_) {
    fail(TN_INVALID_ARGUMENT, "the capture is spoilt: a call on one of its streams failed, or a ",
         "stream that waited for one of its events was not joined again");
  }
  return graph_;
}

const std::string& Recording::graphviz(bool verbose) {
  CUgraph graph = finish();
  // The driver writes only to a file.
  const int file = memfd_create("graph", MFD_CLOEXEC);
  if (file < 0) fail(TN_IO_ERROR, "cannot create a file in memory");
  const std::shared_ptr<void> closer(nullptr, [file](void*) { close(file); });
  const std::string path = cat("/proc/self/fd/", file);
  const ContextScope scope(device_->context());
  TN_CU(GraphDebugDotPrint, graph, path.c_str(), verbose ? CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE : 0);
  return graphviz_ = read_whole_file(path);
}

}  // namespace tenon::cuda::api
