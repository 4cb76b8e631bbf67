/* The extension that plugin.c offers. */
#pragma once

#include <tenon/base.h>

#define COUNTER_EXTENSION "counter.1"

typedef struct counter_table {
  uint64_t size;
  tn_status (*runs)(tn_tensor* tensor, uint64_t* out_runs); /* so far, on the tensor's device */
} counter_table;
