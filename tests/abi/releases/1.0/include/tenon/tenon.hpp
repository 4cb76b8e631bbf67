// Tenon's C++20 API: a header-only wrapper over the C API, whose comments apply here too.
#pragma once

#include <tenon/tenon.h>
#include <tenon/cpp/base.hpp>
#include <tenon/cpp/device.hpp>
#include <tenon/cpp/dlpack.hpp>
#include <tenon/cpp/graph.hpp>
#include <tenon/cpp/memory.hpp>
#include <tenon/cpp/ops.hpp>
#include <tenon/cpp/plan.hpp>
#include <tenon/cpp/types.hpp>
