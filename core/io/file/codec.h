// Packs or unpacks a stream of bytes, in the format of gzip or of Zstandard.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

typedef enum { PACKING_NONE, PACKING_GZIP, PACKING_ZSTD } Packing;

enum { SIGNATURE_BYTES = 4 };
Packing packing_of_bytes(const unsigned char start[SIGNATURE_BYTES]);
const char *packing_name(Packing packing);

// Bytes to take, or room to fill. It is laid out as libzstd's buffers are.
typedef struct {
  unsigned char *bytes;
  size_t size, used;
} Span;

typedef struct Codec Codec;

// `name` is for messages, and must outlive the codec. Call codec_close whether or not this succeeds.
Status codec_open(Packing packing, bool packs, const char *name, Codec **codec);
// Both go on until one span is used up. `ends_frame` says that all has come out of a frame, after which another may
// start. The packer ends its frame if the bytes are the last.
Status codec_pack(Codec *codec, Span *from, Span *to, bool is_last, bool *ends_frame);
Status codec_unpack(Codec *codec, Span *from, Span *to, bool *ends_frame);
// Takes NULL.
void codec_close(Codec *codec);
