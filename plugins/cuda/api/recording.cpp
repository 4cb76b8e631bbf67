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

// Other threads wait for every stream that they can see and that is not being captured. Such a wait
// would spoil a capture that began meanwhile, so the stream comes here already in it.
Recording::Lane& Recording::add_lane(std::unique_ptr<Stream> stream, Lane* origin) {
  Stream* object = stream.get();
  Lane& lane = lanes_.emplace_back(Lane{
      {adopt_stream(device_.handle(), std::move(stream)), sdk::host().stream_release}, object});
  lane.origin = origin != nullptr ? origin : &lane;
  CUstreamCaptureStatus status{};
  TN_CU(StreamGetCaptureInfo, object->handle(), &status, nullptr, &lane.graph, nullptr, nullptr,
        nullptr);
  object->capture_into(captured_);
  return lane;
}

Recording::Lane& Recording::begin(CUgraph graph) {
  check_open();
  const ContextScope scope(device_->context());
  auto stream = std::make_unique<Stream>(*device_);
  stream->expose();
  if (graph == nullptr) {
    TN_CU(StreamBeginCapture, stream->handle(), capture_mode);
  } else {
    TN_CU(StreamBeginCaptureToGraph, stream->handle(), graph, nullptr, nullptr, 0, capture_mode);
  }
  return add_lane(std::move(stream), nullptr);
}

Recording::Lane& Recording::fork(Lane& from) {
  check_open();
  const ContextScope scope(device_->context());
  auto stream = std::make_unique<Stream>(*device_);
  follow(*stream, *from.stream);
  return add_lane(std::move(stream), from.origin);
}

void Recording::follow(Stream& stream, const Stream& leader) {
  Event end(*device_);
  end.record(leader);
  end.hold(stream);
}

void Recording::join(Lane& lane, Lane& branch) {
  if (lane.origin != branch.origin) {
    fail(TN_INVALID_ARGUMENT, "only branches of one graph, or of one body, can be joined");
  }
  follow(*lane.stream, *branch.stream);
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
