// The CUDA API in C++20: a header-only wrapper over <tenon/cuda.h>, whose comments apply here too.
#pragma once

#include <tenon/cuda.h>
#include <tenon/cuda/device.hpp>
#include <tenon/cuda/graph.hpp>
#include <tenon/cuda/kernel.hpp>
#include <tenon/cuda/program.hpp>
#include <tenon/cuda/texture.hpp>
#include <tenon/tenon.hpp>
