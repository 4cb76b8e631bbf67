// The list of quantised formats. A new one takes a file, a line here and a constant in types.h.
#pragma once

#include "common/blocks/iq4_nl.h"
#include "common/blocks/iq4_xs.h"
#include "common/blocks/mxfp4.h"
#include "common/blocks/q2_k.h"
#include "common/blocks/q3_k.h"
#include "common/blocks/q4_0.h"
#include "common/blocks/q4_1.h"
#include "common/blocks/q4_k.h"
#include "common/blocks/q5_0.h"
#include "common/blocks/q5_1.h"
#include "common/blocks/q5_k.h"
#include "common/blocks/q6_k.h"
#include "common/blocks/q8_0.h"

// clang-format off
#define TN_BLOCK_FORMATS(X) \
  X(Q4_0) X(Q4_1) X(Q5_0) X(Q5_1) X(Q8_0) \
  X(Q2_K) X(Q3_K) X(Q4_K) X(Q5_K) X(Q6_K) \
  X(IQ4_NL) X(IQ4_XS) X(MXFP4)
// clang-format on
