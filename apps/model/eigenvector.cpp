// Lanczos's method, restarted. Where power iteration needs n products to tell two close
// eigenvalues apart, it needs about the square root of n.
#include "apps/model/eigenvector.h"

#include <cmath>
#include <numeric>
#include <random>

#include "apps/model/failure.h"

namespace tenon::model {
namespace {

constexpr size_t basis_limit = 48;
constexpr int restart_limit = 100;
constexpr double residual_tolerance = 1e-7;  // as a share of the eigenvalue

void add_multiple(Vector& to, double factor, const Vector& vector) {
  for (size_t i = 0; i < to.size(); ++i) to[i] += factor * vector[i];
}

// For a small symmetric matrix. Squaring it over and over leaves only the top eigenvector in it.
Vector top_eigenvector_by_squaring(std::vector<Vector> matrix) {
  size_t largest = 0;
  for (int round = 0; round < 32; ++round) {
    std::vector<Vector> square = matrix;
    for (size_t i = 0; i < matrix.size(); ++i) {
      for (size_t j = 0; j < matrix.size(); ++j) square[i][j] = dot(matrix[i], matrix[j]);
    }
    for (size_t i = 0; i < matrix.size(); ++i) {
      if (square[i][i] > square[largest][largest]) largest = i;
    }
    const double scale = square[largest][largest];
    if (scale == 0) return Vector(matrix.size(), 1 / std::sqrt(matrix.size()));
    for (Vector& row : square) {
      for (double& element : row) element /= scale;
    }
    matrix = std::move(square);
  }
  make_unit(matrix[largest]);
  return matrix[largest];
}

// Replaces `estimate` with the best one in its Krylov space, and says if that one is good enough.
bool refine(Vector& estimate, const std::function<Vector(const Vector&)>& multiply) {
  std::vector<Vector> basis{estimate};
  std::vector<Vector> projected;  // the matrix in that basis, which is tridiagonal
  for (double beta = 0;;) {
    Vector next = multiply(basis.back());
    const size_t last = projected.size();
    for (Vector& row : projected) row.push_back(0);
    projected.emplace_back(last + 1).back() = dot(next, basis.back());
    if (last > 0) projected[last][last - 1] = projected[last - 1][last] = beta;
    // Once is not enough to undo rounding when little of `next` is left.
    for (int twice = 0; twice < 2; ++twice) {
      for (const Vector& earlier : basis) add_multiple(next, -dot(next, earlier), earlier);
    }
    beta = make_unit(next);

    const Vector weights = top_eigenvector_by_squaring(projected);
    double eigenvalue = 0;
    for (size_t i = 0; i <= last; ++i) eigenvalue += weights[i] * dot(projected[i], weights);
    const bool converged = beta * std::abs(weights.back()) <= residual_tolerance * eigenvalue;
    if (converged || basis.size() == basis_limit) {
      estimate.assign(estimate.size(), 0);
      for (size_t i = 0; i <= last; ++i) add_multiple(estimate, weights[i], basis[i]);
      make_unit(estimate);
      return converged;
    }
    basis.push_back(std::move(next));
  }
}

}  // namespace

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double make_unit(Vector& vector) {
  const double length = std::sqrt(dot(vector, vector));
  if (length == 0) return 0;
  for (double& element : vector) element /= length;
  return length;
}

Vector top_eigenvector(size_t size, const std::function<Vector(const Vector&)>& multiply) {
  // Any start with a pattern could be at right angles to the answer.
  std::mt19937 random;
  Vector estimate(size);
  for (double& element : estimate) element = static_cast<int32_t>(random());
  make_unit(estimate);
  for (int i = 0; i < restart_limit; ++i) {
    if (refine(estimate, multiply)) return estimate;
  }
  reject("the search for the principal component did not converge");
}

}  // namespace tenon::model
