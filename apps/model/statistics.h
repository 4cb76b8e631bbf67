// Summaries of measurements.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>
#include <vector>

namespace tenon::model {

class Samples {
 public:
  void add(double value) { values_.push_back(value); }
  const std::vector<double>& values() const { return values_; }

  double mean() const {
    return std::accumulate(values_.begin(), values_.end(), 0.0) / values_.size();
  }

  double deviation() const {
    const double centre = mean();
    double squares = 0;
    for (const double value : values_) squares += (value - centre) * (value - centre);
    return values_.size() > 1 ? std::sqrt(squares / (values_.size() - 1)) : 0;
  }

  double standard_error() const { return deviation() / std::sqrt(values_.size()); }

  double quantile(double share) const {
    std::vector<double> sorted = values_;
    std::sort(sorted.begin(), sorted.end());
    const double place = share * (sorted.size() - 1);
    return std::lerp(sorted[std::floor(place)], sorted[std::ceil(place)],
                     place - std::floor(place));
  }

 private:
  std::vector<double> values_;
};

class Stopwatch {
 public:
  // The seconds since the last lap, or since the start.
  double lap() {
    const Clock::time_point before = last_;
    last_ = Clock::now();
    return std::chrono::duration<double>(last_ - before).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_ = Clock::now();
};

}  // namespace tenon::model
