/* Programs, which are source, and code, which is what they compile to. Neither needs a GPU. */
#ifndef TENON_CUDA_PROGRAM_H
#define TENON_CUDA_PROGRAM_H

#include <tenon/cuda/base.h>

TN_BEGIN_DECLS

typedef int32_t tn_cuda_language;
enum {
  TN_CUDA_SOURCE_CPP = 0, /* CUDA C++: to PTX, a cubin or LTO-IR */
  TN_CUDA_SOURCE_PTX = 1, /* to a cubin */
  TN_CUDA_SOURCE_NVVM = 2 /* NVVM IR, as text or bitcode: to PTX, a cubin or LTO-IR */
};

typedef int32_t tn_cuda_code_kind;
enum {
  TN_CUDA_CODE_CUBIN = 0,
  TN_CUDA_CODE_PTX = 1,
  TN_CUDA_CODE_LTOIR = 2,
  /* These come only from bytes and files. */
  TN_CUDA_CODE_FATBIN = 3,
  TN_CUDA_CODE_HOST_OBJECT = 4,
  TN_CUDA_CODE_HOST_LIBRARY = 5
};

/* What `#include "name"` finds. This struct never grows. */
typedef struct tn_cuda_header {
  const char* name;
  const char* text;
} tn_cuda_header;

typedef struct tn_cuda_source {
  uint32_t size;
  tn_cuda_language language;
  const char* text;
  uint64_t bytes;   /* 0 if `text` ends in a zero byte */
  const char* name; /* for messages; may be NULL */
  const tn_cuda_header* headers;
  uint64_t header_count;
} tn_cuda_source;

TN_API tn_status tn_cuda_program_create(tn_runtime* runtime, const tn_cuda_source* source,
                                        tn_cuda_program** out_program);

/* Borrows an nvrtcProgram (CPP) or an nvvmProgram (NVVM). `release` may be NULL. */
TN_API tn_status tn_cuda_program_wrap(tn_runtime* runtime, tn_cuda_language language, void* native,
                                      tn_release_fn release, void* owner,
                                      tn_cuda_program** out_program);

enum { TN_CUDA_COMPILE_NO_CACHE = 1 };

typedef struct tn_cuda_compile_options {
  uint32_t size;
  tn_cuda_code_kind target;
  uint64_t flags;
  const char* arch;           /* "sm_90", "sm_90a"; NULL for that of tn_cuda_gpu_current() */
  const char* const* options; /* the compiler's own, such as "--use_fast_math" or "-DN=4" */
  uint64_t option_count;
  const char* const* names; /* name expressions to instantiate, such as "saxpy<float>" */
  uint64_t name_count;
} tn_cuda_compile_options;

/* The toolkit's headers are found without an option. Results come from the disk cache, unless the
 * source may read other files. TN_COMPILE_ERROR has the compiler's log in its message. */
TN_API tn_status tn_cuda_program_compile(tn_cuda_program* program,
                                         const tn_cuda_compile_options* options,
                                         tn_cuda_code** out_code);

typedef struct tn_cuda_program_info {
  uint32_t size;
  tn_cuda_language language;
  const char* backend; /* "NVRTC", "nvJitLink" or "NVVM" */
  const char* log;     /* of the last compilation, good or bad; valid until the next */
} tn_cuda_program_info;

TN_API tn_status tn_cuda_program_describe(tn_cuda_program* program, tn_cuda_program_info* out_info);

/* The nvrtcProgram or nvvmProgram. From now on the program compiles through it, uncached. */
TN_API tn_status tn_cuda_program_native(tn_cuda_program* program, void** out_native);

/* Links to a cubin, or LTO-IR to PTX. Inputs in LTO-IR are optimised together; others must have
 * been compiled with "-rdc=true". `options` has no names. */
TN_API tn_status tn_cuda_link(tn_runtime* runtime, tn_cuda_code* const* inputs, uint32_t count,
                              const tn_cuda_compile_options* options, tn_cuda_code** out_code);

/* The kind is told from the bytes. Code is run as it is: take it only from those you trust. */
TN_API tn_status tn_cuda_code_from_bytes(tn_runtime* runtime, const void* data, uint64_t bytes,
                                         tn_cuda_code** out_code);
TN_API tn_status tn_cuda_code_from_file(tn_runtime* runtime, const char* path,
                                        tn_cuda_code** out_code);

/* The file appears whole or not at all. */
TN_API tn_status tn_cuda_code_to_file(tn_cuda_code* code, const char* path);

/* Its pointers last as long as the code. */
typedef struct tn_cuda_code_info {
  uint32_t size;
  tn_cuda_code_kind kind;
  const void* data; /* a zero byte follows it */
  uint64_t bytes;
  const char* log;
  int64_t from_cache;
} tn_cuda_code_info;

TN_API tn_status tn_cuda_code_describe(tn_cuda_code* code, tn_cuda_code_info* out_info);

/* The mangled name of one of the name expressions. It lasts as long as the code. */
TN_API tn_status tn_cuda_code_lowered_name(tn_cuda_code* code, const char* expression,
                                           const char** out_name);

TN_END_DECLS

#endif
