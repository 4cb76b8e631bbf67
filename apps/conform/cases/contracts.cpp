// What a device promises of buffers, tensors, constants, streams and events.
#include <algorithm>

#include "apps/conform/cases/suite.h"

namespace tenon::conform {
namespace {

constexpr uint64_t mebibyte = 1 << 20;

void require(bool holds, const char* promise) {
  if (!holds) throw std::runtime_error(std::string("it is not true that ") + promise);
}

void require_failure(tn_status wanted, const std::function<void()>& call) {
  try {
    call();
  } catch (const tn::Error& error) {
    if (error.status() != wanted) throw std::runtime_error(error.what());
    require(*error.what() != 0, "a failure has a message");
    return;
  }
  throw std::runtime_error(std::string("the call should fail as ") + tn::status_name(wanted));
}

Bytes noise(uint64_t count) {
  Random random(std::to_string(count));
  return draw_bytes(TN_U8, static_cast<int64_t>(count), usual_data(TN_U8), random);
}

Bytes contents(const tn::Buffer& buffer) {
  Bytes bytes(buffer.bytes());
  buffer.read(0, bytes.data(), bytes.size());
  return bytes;
}

void check_buffer(const tn::Device& device, tn_memory_kind kind, uint64_t size) {
  const tn::Buffer buffer(device, size, {.kind = kind});
  require(reinterpret_cast<uintptr_t>(buffer.address()) % 256 == 0, "memory is aligned to 256");
  Bytes expected = noise(size);
  buffer.write(0, expected.data(), size);
  require(contents(buffer) == expected, "a buffer holds what was written");

  const uint64_t third = size / 3;
  buffer.fill(third, 0x5c, third);
  std::fill_n(expected.data() + third, third, 0x5c);
  buffer.copy_from(size - third, buffer, 0, third);
  std::copy_n(expected.data(), third, expected.data() + size - third);
  require(contents(buffer) == expected, "a fill and a copy change their range and no more");
  if (kind == TN_MEMORY_PINNED) {
    require(std::equal(expected.begin(), expected.end(), static_cast<uint8_t*>(buffer.address())),
            "the host can read pinned memory directly");
  }
}

void add_memory_contracts(Suite& suite) {
  for (const int64_t size : {0, 1, 7, 4096, 3000001}) {
    suite.add_contract(named("buffer of bytes", size), [=](const tn::Device& device) {
      check_buffer(device, TN_MEMORY_DEVICE, size);
    });
    suite.add_contract(named("pinned buffer of bytes", size), [=](const tn::Device& device) {
      check_buffer(device, TN_MEMORY_PINNED, size);
    });
  }
  suite.add_contract("too much memory is an error", [](const tn::Device& device) {
    require_failure(TN_OUT_OF_MEMORY, [&] { (void)tn::Buffer(device, uint64_t{1} << 55); });
    check_buffer(device, TN_MEMORY_DEVICE, 100);
  });
  suite.add_contract("live buffers do not overlap", [](const tn::Device& device) {
    std::vector<tn::Buffer> buffers;
    for (uint8_t i = 0; i < 60; ++i) {
      buffers.emplace_back(device, 1 + i * 371).fill(0, i, 1 + i * 371);
      if (i % 3 == 2) buffers[i - 1] = {};
    }
    for (uint8_t i = 0; i < 60; ++i) {
      require(!buffers[i] || contents(buffers[i]) == Bytes(1 + i * 371, i), "each keeps its bytes");
    }
  });
  suite.add_contract("strided tensors copy", [](const tn::Device& device) {
    const tn::Tensor rows(device, TN_I32, {2, 3}, std::array{0, 1, 2, 3, 4, 5});
    const tn::Tensor columns(device, TN_I32, {3, 2});
    columns.copy_from(tn::Tensor::view(rows.buffer(), 0, TN_I32, {3, 2}, {1, 3}));
    require(columns.read<int32_t>() == std::vector{0, 3, 1, 4, 2, 5}, "the copy is the transpose");
  });

  std::vector<tn_type> types = quantized_types();
  types.insert(types.end(), plain_types.begin(), plain_types.end());
  for (const tn_type type : types) {
    suite.add_contract(type_text(type) + " constants read back", [=](const tn::Device& device) {
      const int64_t block = tn::block_size(type);
      for (const tn::Shape& shape :
           {tn::Shape{block}, {0, block}, {37, 3 * block}, {64, 1024}, {3, 17, 5 * block}}) {
        const Bytes bytes = noise(tn::type_bytes(type, shape));
        require(tn::Constant(device, type, shape, bytes).read<uint8_t>() == bytes,
                "a constant gives back its bytes");
      }
    });
  }
}

// Queues enough work that an unordered reader would overtake it. The buffer ends up holding `last`.
void queue_fills(const tn::Buffer& buffer, uint8_t last, const tn::Stream& stream) {
  for (uint8_t before = 8; before-- > 0;) buffer.fill(0, last + before, buffer.bytes(), stream);
}

void add_stream_contracts(Suite& suite) {
  suite.add_contract("a stream keeps its order", [](const tn::Device& device) {
    const tn::Stream stream(device);
    const tn::Buffer first(device, mebibyte, {.stream = stream});
    const tn::Buffer second(device, mebibyte, {.stream = stream});
    Bytes seen(mebibyte);
    queue_fills(first, 1, stream);
    second.copy_from(0, first, 0, mebibyte, stream);
    first.fill(0, 2, mebibyte, stream);
    second.read(0, seen.data(), mebibyte, stream);
    stream.wait();
    require(seen == Bytes(mebibyte, 1), "a copy sees the work before it, and none after");
  });
  suite.add_contract("an event orders two streams", [](const tn::Device& device) {
    const tn::Stream writer(device);
    const tn::Stream reader(device);
    const tn::Buffer buffer(device, 8 * mebibyte);
    const tn::Event written(device);
    for (const uint8_t round : {10, 20}) {
      uint8_t seen = 0;
      queue_fills(buffer, round, writer);
      written.record(writer);
      reader.wait(written);
      buffer.read(buffer.bytes() - 1, &seen, 1, reader);
      reader.wait();
      require(seen == round, "a stream waits for the event's last record");
    }
  });
  suite.add_contract("events are reached and timed", [](const tn::Device& device) {
    const tn::Stream stream(device);
    const tn::Event start(device, {.timing = true});
    const tn::Event end(device, {.timing = true, .blocking = true});
    require(end.reached(), "an event that was never recorded is reached");
    end.wait();
    stream.wait(end);
    start.record(stream);
    queue_fills(tn::Buffer(device, mebibyte), 0, stream);
    end.record(stream);
    end.wait();
    require(start.reached() && end.reached(), "events before a finished wait are reached");
    const double seconds = end.seconds_since(start);
    require(seconds > 0 && seconds < 60, "the time between two events is plausible");
  });
  suite.add_contract("queued work outlives its handles", [](const tn::Device& device) {
    const tn::Buffer result(device, mebibyte);
    const tn::Event done(device);
    {
      const tn::Stream stream(device);
      const tn::Buffer source(device, mebibyte, {.stream = stream});
      queue_fills(source, 5, stream);
      result.copy_from(0, source, 0, mebibyte, stream);
      done.record(stream);
    }
    tn::Buffer(device, mebibyte).fill(0, 99, mebibyte);
    done.wait();
    require(contents(result) == Bytes(mebibyte, 5), "a released stream finishes its work");
  });
  suite.add_contract("a device waits for every stream", [](const tn::Device& device) {
    const tn::Stream stream(device);
    const tn::Buffer pinned(device, mebibyte, {.kind = TN_MEMORY_PINNED});
    queue_fills(pinned, 7, stream);
    device.wait();
    require(static_cast<uint8_t*>(pinned.address())[mebibyte - 1] == 7, "the work is done");
  });
  suite.add_contract("queued runs keep their bindings", [](const tn::Device& device) {
    const tn::Graph graph;
    const tn::Value x = graph.input("x", TN_F32, {graph.symbol("n", 300)});
    graph.output("y", x + x);
    const tn::Plan plan(graph, device);
    const tn::Stream stream(device);
    std::vector<tn::Tensor> results;
    for (int n = 1; n < 300; n += 7) {
      const tn::Tensor input(device, TN_F32, {n}, std::vector(n, static_cast<float>(n)));
      results.push_back(plan.run({{"x", input}}, stream)["y"]);
    }
    stream.wait();
    for (const tn::Tensor& y : results) {
      const int64_t n = y.elements();
      require(y.read<float>() == std::vector(n, static_cast<float>(2 * n)), "each has its result");
    }
  });
}

}  // namespace

void add_contracts(Suite& suite) {
  suite.family("contract");
  suite.add_contract("the device describes itself", [](const tn::Device& device) {
    require(!device.name().empty(), "it has a name");
    require(device.info().kind != 0, "it has a kind");
    int64_t value = 0;
    require(tn_device_property(device.get(), "no such property", &value) != TN_OK,
            "an unknown property is an error");
    require_failure(TN_UNSUPPORTED, [&] { device.extension<int>("no such extension"); });
  });
  suite.add_contract("an unknown option is an error", [](const tn::Device& device) {
    tn_device* opened = nullptr;
    const tn_status status =
        tn_device_open(device.runtime().get(), device.id().c_str(), "no-such-option=1", &opened);
    tn_device_release(opened);
    require(status != TN_OK, "the device refuses it");
  });
  add_memory_contracts(suite);
  add_stream_contracts(suite);
}

}  // namespace tenon::conform
