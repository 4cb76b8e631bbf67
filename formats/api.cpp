// The C API: checks of arguments, and exceptions turned into statuses.
#include <algorithm>
#include <atomic>

#include "common/structs.h"
#include "formats/file.h"
#include "formats/gguf_writer.h"

struct tn_file : tenon::formats::Contents {
  using Contents::Contents;
  std::atomic<int64_t> owners{1};
};

struct tn_writer : tenon::formats::GgufWriter {
  using GgufWriter::GgufWriter;
};

namespace {

using tenon::fail;
using tenon::read_request;
using tenon::write_reply;

// Runs `body` if none of `needed` is NULL.
template <class Body>
tn_status call(const char* function, std::initializer_list<const void*> needed, Body body) {
  return tenon::guard(tn_set_error, [&] {
    if (std::find(needed.begin(), needed.end(), nullptr) != needed.end()) {
      fail(TN_INVALID_ARGUMENT, function, ": an argument is NULL");
    }
    body();
  });
}

template <class List>
const auto& item_at(const tn_file* file, const List& list, uint64_t index) {
  if (index >= list.size()) {
    fail(TN_INVALID_ARGUMENT, file->paths()[0], ": there is no number ", index, " among ",
         list.size());
  }
  return list[index];
}

}  // namespace

tn_status tn_file_open(const char* path, tn_file** out_file) {
  return call(__func__, {path, out_file}, [&] { *out_file = new tn_file(path); });
}

void tn_file_retain(tn_file* file) {
  if (file != nullptr) ++file->owners;
}

void tn_file_release(tn_file* file) {
  if (file != nullptr && --file->owners == 0) delete file;
}

tn_status tn_file_describe(const tn_file* file, tn_file_info* out_info) {
  return call(__func__, {file, out_info}, [&] {
    write_reply(out_info,
                {0, file->format(), file->metadata().size(), file->tensors().size(),
                 file->paths().size(), file->paths().data()},
                "out_info");
  });
}

tn_status tn_file_meta_at(const tn_file* file, uint64_t index, tn_meta* out_meta) {
  return call(__func__, {file, out_meta},
              [&] { write_reply(out_meta, *item_at(file, file->metadata(), index), "out_meta"); });
}

tn_status tn_file_tensor_at(const tn_file* file, uint64_t index, tn_file_tensor* out_tensor) {
  return call(__func__, {file, out_tensor}, [&] {
    const auto& tensor = item_at(file, file->tensors(), index);
    write_reply(out_tensor,
                {0, tensor.type->type, tensor.name.c_str(), tensor.type->name, tensor.shape.size(),
                 tensor.shape.data(), tensor.data, tensor.bytes},
                "out_tensor");
  });
}

int64_t tn_file_find_meta(const tn_file* file, const char* key) {
  return file != nullptr && key != nullptr ? file->find_meta(key) : -1;
}

int64_t tn_file_find_tensor(const tn_file* file, const char* name) {
  return file != nullptr && name != nullptr ? file->find_tensor(name) : -1;
}

tn_status tn_writer_create(const char* path, const tn_writer_options* options,
                           tn_writer** out_writer) {
  return call(__func__, {path, out_writer},
              [&] { *out_writer = new tn_writer(path, read_request(options, "options")); });
}

void tn_writer_release(tn_writer* writer) { delete writer; }

tn_status tn_writer_set_meta(tn_writer* writer, const tn_meta* meta) {
  return call(__func__, {writer, meta}, [&] { writer->set_meta(read_request(meta, "meta")); });
}

tn_status tn_writer_add_tensor(tn_writer* writer, const tn_file_tensor* tensor) {
  return call(__func__, {writer, tensor},
              [&] { writer->add_tensor(read_request(tensor, "tensor")); });
}

tn_status tn_writer_write(tn_writer* writer, const void* data, uint64_t bytes) {
  return call(__func__, {writer, bytes > 0 ? data : writer},
              [&] { writer->write(static_cast<const char*>(data), bytes); });
}

tn_status tn_writer_commit(tn_writer* writer) {
  return call(__func__, {writer}, [&] { writer->commit(); });
}

const char* tn_writer_path(const tn_writer* writer, uint64_t index) {
  return writer != nullptr ? writer->committed_path(index) : nullptr;
}
