/* Files of tensors: reading GGUF and safetensors, and writing GGUF. Link libtenon-formats.
 *
 * base.h has the rules for errors, ownership and threads. Shapes are in NumPy's order, which is the
 * reverse of the order inside a GGUF file. Every error message names the file. */
#ifndef TENON_FORMATS_H
#define TENON_FORMATS_H

#include <tenon/types.h>

TN_BEGIN_DECLS

typedef struct tn_file tn_file;
typedef struct tn_writer tn_writer;

/* Bytes that need not end in a zero. This struct never grows. */
typedef struct tn_string {
  const char* data;
  uint64_t bytes;
} tn_string;

/* What an element of metadata is. Each value is 1 plus GGUF's number for it. */
typedef int32_t tn_meta_type;
enum {
  TN_META_U8 = 1,
  TN_META_I8 = 2,
  TN_META_U16 = 3,
  TN_META_I16 = 4,
  TN_META_U32 = 5,
  TN_META_I32 = 6,
  TN_META_F32 = 7,
  TN_META_BOOL = 8,   /* one byte */
  TN_META_STRING = 9, /* a tn_string */
  TN_META_ARRAY = 10, /* a pointer to a tn_meta, for arrays of arrays */
  TN_META_U64 = 11,
  TN_META_I64 = 12,
  TN_META_F64 = 13
};

/* One entry of metadata: a single element, or an array of them. */
typedef struct tn_meta {
  uint32_t size;
  tn_meta_type type;
  const char* key;  /* empty inside an array of arrays */
  const void* data; /* `count` elements, aligned for their type */
  uint64_t count;   /* 1 unless it is an array */
  uint64_t is_array;
} tn_meta;

typedef struct tn_file_tensor {
  uint32_t size;
  tn_type type; /* 0 if Tenon cannot compute with it; it can still be listed and copied */
  const char* name;
  const char* type_name; /* "Q4_K", "IQ2_XXS", "F8_E4M3" */
  uint64_t rank;
  const int64_t* shape;
  const void* data; /* row-major and read-only; in safetensors it may be unaligned */
  uint64_t bytes;
} tn_file_tensor;

typedef int32_t tn_file_format;
enum { TN_FILE_GGUF = 1, TN_FILE_SAFETENSORS = 2 };

typedef struct tn_file_info {
  uint32_t size;
  tn_file_format format;
  uint64_t meta_count;
  uint64_t tensor_count;
  uint64_t path_count; /* the files that were read: every shard, and the index if there is one */
  const char* const* paths;
} tn_file_info;

/* Maps a file into memory and checks that all of its tensors are there. `path` is a GGUF file or
 * any shard of one, a safetensors file, the JSON index of a sharded one, or a folder that holds
 * model.safetensors or its index. Shards read as one file.
 *
 * Pointers that the calls below hand out last as long as the tn_file, during which its files must
 * not be changed in place. */
TN_API tn_status tn_file_open(const char* path, tn_file** out_file);
TN_API void tn_file_retain(tn_file* file);
TN_API void tn_file_release(tn_file* file);
TN_API tn_status tn_file_describe(const tn_file* file, tn_file_info* out_info);

/* Entries and tensors are numbered in the file's order. */
TN_API tn_status tn_file_meta_at(const tn_file* file, uint64_t index, tn_meta* out_meta);
TN_API tn_status tn_file_tensor_at(const tn_file* file, uint64_t index, tn_file_tensor* out_tensor);

/* The number of the entry or the tensor with this name, or -1. */
TN_API int64_t tn_file_find_meta(const tn_file* file, const char* key);
TN_API int64_t tn_file_find_tensor(const tn_file* file, const char* name);

typedef struct tn_writer_options {
  uint32_t size;
  uint32_t shard_tensors;    /* the most tensors in one file; 0 for no limit */
  uint64_t shard_bytes;      /* the same for their bytes, though a tensor is never cut */
  const char* const* inputs; /* files that must not be replaced, under whatever name */
  uint64_t input_count;
} tn_writer_options;

/* Starts a GGUF file. Set its metadata and add its tensors, write their bytes, and commit. Until
 * then nothing appears under `path` and an earlier file there stays, however the process ends.
 * Several shards are named as in NAME-00001-of-00003.gguf, for a `path` of NAME.gguf.
 *
 * One thread at a time may use a writer. `options` may be NULL. */
TN_API tn_status tn_writer_create(const char* path, const tn_writer_options* options,
                                  tn_writer** out_writer);

/* Drops what was not committed. */
TN_API void tn_writer_release(tn_writer* writer);

/* Adds an entry, or replaces the one with its key. The writer itself sets the "split." keys. */
TN_API tn_status tn_writer_set_meta(tn_writer* writer, const tn_meta* meta);

/* Declares the next tensor by its name, shape and type or, if that is 0, its type_name. */
TN_API tn_status tn_writer_add_tensor(tn_writer* writer, const tn_file_tensor* tensor);

/* Appends to the tensors' bytes, which come in the order declared, in pieces of any size and
 * without padding. The first call ends the declarations and reserves the space on the disk. */
TN_API tn_status tn_writer_write(tn_writer* writer, const void* data, uint64_t bytes);

/* Gives the files their names. Fails if bytes are missing. */
TN_API tn_status tn_writer_commit(tn_writer* writer);

/* The files that were committed; NULL past the last. */
TN_API const char* tn_writer_path(const tn_writer* writer, uint64_t index);

TN_END_DECLS

#endif
