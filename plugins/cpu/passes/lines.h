// A view as lines along its last axis.
#pragma once

#include "plugins/cpu/context.h"
#include "plugins/cpu/program/walk.h"

namespace tenon::cpu {

template <class T>
struct Line {
  T* data;
  int64_t stride;

  T& operator[](int64_t index) const { return data[index * stride]; }
};

class ViewLines {
 public:
  ViewLines(const sdk::View& view, const Setup& setup)
      : view_(view), storage_(setup.storage(view.storage)) {}

  void resize(Symbols symbols) {
    const size_t outer = view_.shape.size() - 1;
    starts_.resize(std::span(view_.shape).first(outer), view_.layout.strides, symbols);
    count_ = 1;
    for (size_t axis = 0; axis < outer; ++axis) count_ *= view_.shape[axis].at(symbols);
    length_ = view_.shape.back().at(symbols);
    stride_ = view_.layout.strides.back().at(symbols);
    offset_ = view_.layout.offset.at(symbols);
  }

  tn_type type() const { return storage_.type; }
  int64_t count() const { return count_; }
  int64_t length() const { return length_; }
  bool crosses_memory() const { return std::abs(starts_.stride()) < std::abs(stride_); }

  template <class T>
  Line<T> line(const Context& context, int64_t index) const {
    return {context.address<T>(storage_) + offset_ + starts_.offset(index), stride_};
  }

  template <class T, size_t most>
  std::array<Line<T>, most> lines(const Context& context, Range range) const {
    std::array<Line<T>, most> some;
    for (int64_t i = 0; i < range.count; ++i) some[i] = line<T>(context, range.first + i);
    return some;
  }

 private:
  const sdk::View& view_;
  const sdk::Storage& storage_;
  Walk starts_;
  int64_t count_ = 0;
  int64_t length_ = 0;
  int64_t stride_ = 0;
  int64_t offset_ = 0;
};

}  // namespace tenon::cpu
