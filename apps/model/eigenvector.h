// The top eigenvector of a positive semi-definite matrix that is known only by its products.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace tenon::model {

using Vector = std::vector<double>;

double dot(const Vector& a, const Vector& b);

// Scales to unit length, unless the length is zero, and returns the length that it had.
double make_unit(Vector& vector);

// The result has unit length and an arbitrary sign, and is the same on every run. `multiply` may
// round as F32 does. Throws tn::Error if the iteration does not converge.
Vector top_eigenvector(size_t size, const std::function<Vector(const Vector&)>& multiply);

}  // namespace tenon::model
