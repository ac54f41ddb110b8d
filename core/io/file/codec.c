#include "io/file/codec.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/library.h"

#define ZSTD_FUNCTIONS(X)                                 \
  X(void *, createCCtx, void)                             \
  X(void *, createDCtx, void)                             \
  X(size_t, freeCCtx, void *)                             \
  X(size_t, freeDCtx, void *)                             \
  X(size_t, CCtx_setParameter, void *, int, int)          \
  X(size_t, DCtx_setParameter, void *, int, int)          \
  X(size_t, compressStream2, void *, Span *, Span *, int) \
  X(size_t, decompressStream, void *, Span *, Span *)     \
  X(int, getErrorCode, size_t)                            \
  X(const char *, getErrorName, size_t)
enum { ZSTD_CHECKSUM_FLAG = 201, ZSTD_WINDOW_LOG_MAX = 100, ZSTD_CONTINUE = 0, ZSTD_END = 2, ZSTD_NO_MEMORY = 64 };

static struct { ZSTD_FUNCTIONS(LIBRARY_POINTER) } zstd;
static Library libzstd = {
    "GPULUA_LIBZSTD",       {"libzstd.so.1"}, "Zstandard needs libzstd",
    "Debian's libzstd-dev", "ZSTD_",          (const char *const[]){ZSTD_FUNCTIONS(LIBRARY_NAME) NULL},
    .functions = &zstd};

struct Codec {
  const char *name;
  bool packs;
  void *zstd; // or NULL for gzip
  z_stream gzip;
};

Packing packing_of_bytes(const unsigned char start[SIGNATURE_BYTES]) {
  if (memcmp(start, "\x1F\x8B", 2) == 0) return PACKING_GZIP;
  bool is_skippable = start[0] >> 4 == 5 && memcmp(start + 1, "\x2A\x4D\x18", 3) == 0;
  return is_skippable || memcmp(start, "\x28\xB5\x2F\xFD", 4) == 0 ? PACKING_ZSTD : PACKING_NONE;
}

const char *packing_name(Packing packing) { return packing == PACKING_GZIP ? "gzip" : "Zstandard"; }

Status codec_open(Packing packing, bool packs, const char *name, Codec **codec) {
  enum { WINDOW_BITS = MAX_WBITS + 16, MEMORY_LEVEL = 8 };
  if (packing == PACKING_ZSTD) TRY(library_load(&libzstd, name));
  Codec *made = *codec = calloc(1, sizeof *made);
  if (!made) return FAIL_HOST_MEMORY();
  *made = (Codec){name, .packs = packs};
  if (packing == PACKING_GZIP) {
    int result = packs ? deflateInit2(&made->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, WINDOW_BITS, MEMORY_LEVEL,
                                      Z_DEFAULT_STRATEGY)
                       : inflateInit2(&made->gzip, WINDOW_BITS);
    return result == Z_OK ? STATUS_OK : FAIL_HOST_MEMORY();
  }
  if (!(made->zstd = packs ? zstd.createCCtx() : zstd.createDCtx())) return FAIL_HOST_MEMORY();
  if (packs) (void)zstd.CCtx_setParameter(made->zstd, ZSTD_CHECKSUM_FLAG, 1);
  if (!packs) (void)zstd.DCtx_setParameter(made->zstd, ZSTD_WINDOW_LOG_MAX, 31);
  return STATUS_OK;
}

static Status damaged(const Codec *codec, Packing packing, const char *cause) {
  return FAIL(STATUS_INVALID, "%s: the %s data is damaged: %s", codec->name, packing_name(packing), cause);
}

static Status after_zstd(const Codec *codec, size_t result, bool *ends_frame) {
  int error = zstd.getErrorCode(result);
  *ends_frame = result == 0;
  if (error == ZSTD_NO_MEMORY) return FAIL_HOST_MEMORY();
  return error ? damaged(codec, PACKING_ZSTD, zstd.getErrorName(result)) : STATUS_OK;
}

static Status step_gzip(Codec *codec, Span *from, Span *to, int flush, bool *ends_frame) {
  z_stream *stream = &codec->gzip;
  stream->next_in = from->bytes + from->used;
  stream->avail_in = (uInt)(from->size - from->used);
  stream->next_out = to->bytes + to->used;
  stream->avail_out = (uInt)(to->size - to->used);
  int result = (codec->packs ? deflate : inflate)(stream, flush);
  from->used = from->size - stream->avail_in;
  to->used = to->size - stream->avail_out;
  *ends_frame = result == Z_STREAM_END;
  if (*ends_frame) result = codec->packs ? Z_OK : inflateReset(stream);
  if (result == Z_MEM_ERROR) return FAIL_HOST_MEMORY();
  if (result == Z_OK || result == Z_BUF_ERROR) return STATUS_OK;
  return damaged(codec, PACKING_GZIP, stream->msg ? stream->msg : zError(result));
}

Status codec_pack(Codec *codec, Span *from, Span *to, bool is_last, bool *ends_frame) {
  if (!codec->zstd) return step_gzip(codec, from, to, is_last ? Z_FINISH : Z_NO_FLUSH, ends_frame);
  return after_zstd(codec, zstd.compressStream2(codec->zstd, to, from, is_last ? ZSTD_END : ZSTD_CONTINUE), ends_frame);
}

Status codec_unpack(Codec *codec, Span *from, Span *to, bool *ends_frame) {
  if (!codec->zstd) return step_gzip(codec, from, to, Z_NO_FLUSH, ends_frame);
  return after_zstd(codec, zstd.decompressStream(codec->zstd, to, from), ends_frame);
}

void codec_close(Codec *codec) {
  if (codec && codec->zstd)
    (void)(codec->packs ? zstd.freeCCtx : zstd.freeDCtx)(codec->zstd);
  else if (codec)
    (void)(codec->packs ? deflateEnd : inflateEnd)(&codec->gzip);
  free(codec);
}
