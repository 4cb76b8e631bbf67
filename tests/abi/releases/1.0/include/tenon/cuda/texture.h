/* Arrays, whose layout is the GPU's own, and the textures and surfaces that kernels use them by.
 *
 * With a NULL stream a copy uses the device's own, and waits. */
#ifndef TENON_CUDA_TEXTURE_H
#define TENON_CUDA_TEXTURE_H

#include <tenon/cuda/base.h>

TN_BEGIN_DECLS

/* The type of each of a texel's 1, 2 or 4 channels. */
typedef int32_t tn_cuda_format;
enum {
  TN_CUDA_FORMAT_U8 = 1,
  TN_CUDA_FORMAT_U16 = 2,
  TN_CUDA_FORMAT_U32 = 3,
  TN_CUDA_FORMAT_I8 = 8,
  TN_CUDA_FORMAT_I16 = 9,
  TN_CUDA_FORMAT_I32 = 10,
  TN_CUDA_FORMAT_F16 = 16,
  TN_CUDA_FORMAT_F32 = 32
};

enum { TN_CUDA_ARRAY_SURFACE = 1 /* surfaces can be made of it */ };

typedef struct tn_cuda_array_spec {
  uint32_t size;
  tn_cuda_format format;
  uint32_t channels;
  uint32_t width;
  uint32_t height; /* 0 in one dimension */
  uint32_t depth;  /* 0 in one or two */
  uint32_t levels; /* of a mipmapped array, each half the size of the last; 0 for a plain one */
  uint32_t flags;
} tn_cuda_array_spec;

TN_API tn_status tn_cuda_array_create(tn_device* device, const tn_cuda_array_spec* spec,
                                      tn_cuda_array** out_array);

/* One level of a mipmapped array, as a plain array over the same memory. */
TN_API tn_status tn_cuda_array_level(tn_cuda_array* array, uint32_t level,
                                     tn_cuda_array** out_level);

TN_API tn_status tn_cuda_array_describe(tn_cuda_array* array, tn_cuda_array_spec* out_spec);

/* The CUarray or CUmipmappedArray. */
TN_API tn_status tn_cuda_array_native(tn_cuda_array* array, void** out_native);

/* These copy all of a plain array, from or to texels in packed rows. */
TN_API tn_status tn_cuda_array_write(tn_cuda_array* array, const void* data, uint64_t bytes,
                                     tn_stream* stream);
TN_API tn_status tn_cuda_array_read(tn_cuda_array* array, void* data, uint64_t bytes,
                                    tn_stream* stream);
TN_API tn_status tn_cuda_array_copy_from(tn_cuda_array* array, tn_buffer* buffer, uint64_t offset,
                                         tn_stream* stream);
TN_API tn_status tn_cuda_array_copy_to(tn_cuda_array* array, tn_buffer* buffer, uint64_t offset,
                                       tn_stream* stream);

/* What lies outside a texture. WRAP and MIRROR need normalised coordinates. */
typedef int32_t tn_cuda_address_mode;
enum {
  TN_CUDA_ADDRESS_CLAMP = 0,
  TN_CUDA_ADDRESS_WRAP = 1,
  TN_CUDA_ADDRESS_MIRROR = 2,
  TN_CUDA_ADDRESS_BORDER = 3
};

enum {
  TN_CUDA_SAMPLE_LINEAR_FILTER = 1,     /* interpolate between texels; reads must yield floats */
  TN_CUDA_SAMPLE_LINEAR_MIPMAPS = 2,    /* and between levels */
  TN_CUDA_SAMPLE_NORMALIZED_COORDS = 4, /* from 0 to 1, as they always are with mipmaps */
  TN_CUDA_SAMPLE_NORMALIZED_READ = 8,   /* 8- and 16-bit integers read as floats of at most 1 */
  TN_CUDA_SAMPLE_SRGB = 16,             /* convert to linear light on reading */
  TN_CUDA_SAMPLE_EXACT_TRILINEAR = 32   /* turn the GPU's trilinear shortcut off */
};

typedef struct tn_cuda_sampling {
  uint32_t size;
  uint32_t flags;
  tn_cuda_address_mode address[3];
  uint32_t max_anisotropy;
  float level_bias;
  float min_level;
  float max_level; /* 0 for the last */
  float border[4];
} tn_cuda_sampling;

TN_API tn_status tn_cuda_texture_create(tn_cuda_array* array, const tn_cuda_sampling* sampling,
                                        tn_cuda_texture** out_texture);

/* Texels in a buffer: `width` in a line, for tex1Dfetch(), or with a height in rows, for tex2D().
 * The GPU's attributes texture_alignment and texture_pitch_alignment bind offset and pitch. A line
 * takes no filter and no address mode. */
typedef struct tn_cuda_texels {
  uint32_t size;
  tn_cuda_format format;
  tn_buffer* buffer;
  uint64_t offset;
  uint64_t channels;
  uint64_t width;
  uint64_t height;
  uint64_t pitch_bytes; /* from row to row; 0 for packed rows */
} tn_cuda_texels;

TN_API tn_status tn_cuda_texture_from_buffer(tn_device* device, const tn_cuda_texels* texels,
                                             const tn_cuda_sampling* sampling,
                                             tn_cuda_texture** out_texture);

/* Lets kernels read and write a plain array or a level, which has TN_CUDA_ARRAY_SURFACE. */
TN_API tn_status tn_cuda_surface_create(tn_cuda_array* array, tn_cuda_surface** out_surface);

/* The cudaTextureObject_t and the cudaSurfaceObject_t. */
TN_API tn_status tn_cuda_texture_native(tn_cuda_texture* texture, uint64_t* out_native);
TN_API tn_status tn_cuda_surface_native(tn_cuda_surface* surface, uint64_t* out_native);

TN_END_DECLS

#endif
