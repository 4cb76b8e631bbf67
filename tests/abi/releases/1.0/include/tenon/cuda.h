/* Tenon's CUDA API: GPUs, programs, kernels, graphs and textures. It needs no CUDA header. */
#ifndef TENON_CUDA_H
#define TENON_CUDA_H

#include <tenon/cuda/device.h>
#include <tenon/cuda/graph.h>
#include <tenon/cuda/kernel.h>
#include <tenon/cuda/memory.h>
#include <tenon/cuda/program.h>
#include <tenon/cuda/stream.h>
#include <tenon/cuda/texture.h>
#include <tenon/tenon.h>

#endif
