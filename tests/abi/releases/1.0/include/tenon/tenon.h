/* Tenon's C API. base.h has the rules for errors, ownership and threads. */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/base.h>
#include <tenon/buffer.h>
#include <tenon/device.h>
#include <tenon/dlpack.h>
#include <tenon/graph.h>
#include <tenon/ops.h>
#include <tenon/plan.h>
#include <tenon/runtime.h>
#include <tenon/stream.h>
#include <tenon/tensor.h>
#include <tenon/types.h>

#endif
