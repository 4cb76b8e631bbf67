// The one direction that sums up many differences between activations.
#pragma once

#include <tenon/tenon.hpp>

#include <span>
#include <vector>

namespace tenon::model {

enum class Method { pca, mean };

// Its memory grows with the rows only until they are as many as they are wide.
class Differences {
 public:
  Differences(tn::Device device, int64_t width, Method method);

  void add(std::span<const float> rows);

  // The rows' mean, or the top eigenvector of their uncentred second moments, turned the way of
  // the mean. It has unit length, or is zero if the rows give no direction.
  std::vector<float> direction() const;

 private:
  int64_t row_count() const { return std::ssize(rows_) / width_; }
  tn::Value rows_in(const tn::Graph& graph) const;
  std::vector<double> principal_axis() const;

  tn::Device device_;
  int64_t width_;
  Method method_;
  std::vector<double> sum_;
  std::vector<float> rows_;
  std::vector<float> moments_;  // [width, width], of the rows that are no longer kept
};

}  // namespace tenon::model
