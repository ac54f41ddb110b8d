// One rank's part of a .npy file.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/npy.h"
#include "mpi/native.h"

static const char writer_type[] = "gpulua.mpi.writer";

static int raise_if(lua_State *L, Status status, int results) {
  if (!status) return results;
  lua_pushstring(L, status_message());
  return lua_error(L);
}

static Status read_rows(NpyReader *reader, int64_t rank, int64_t size, gpulua_array **array) {
  int64_t each = reader->rows_left / size, more = reader->rows_left % size;
  TRY(npy_skip(reader, rank * each + (rank < more ? rank : more)));
  TRY(npy_read(reader, each + (rank < more)));
  gpulua_memory memory = GPULUA_MEMORY_DEFAULTS;
  memory.data = reader->piece.elements;
  memory.length = shape_length(&reader->piece.shape);
  memory.type = (gpulua_type)reader->piece.dtype;
  // Any byte but 0 is true in a file, and wrapped memory is taken as it is.
  uint8_t *bytes = memory.data;
  for (int64_t k = 0; reader->piece.dtype == DTYPE_BOOL && k < memory.length; k++) bytes[k] = bytes[k] != 0;
  if (gpulua_wrap(NULL, &memory, free, memory.data, array)) return FAIL(STATUS_INVALID, "%s", gpulua_error_message());
  reader->piece.elements = NULL;
  return STATUS_OK;
}

// read(path, rank, size) gives that rank's rows, on the CPU. The first ranks get one more than the others. Dates come
// as ticks, with their decimals and whether they have gaps.
static int read_part(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  int64_t rank = luaL_checkinteger(L, 2), size = luaL_checkinteger(L, 3);
  NpyReader reader;
  gpulua_array *array = NULL;
  Status status = npy_open(path, NULL, &reader);
  if (!status) status = read_rows(&reader, rank, size, &array);
  Kind kind = reader.piece.kind;
  npy_close(&reader);
  if (!status && gpulua_push(L, array)) status = FAIL(STATUS_INVALID, "%s", gpulua_error_message());
  gpulua_drop(array);
  if (kind.name != KIND_DATE) return raise_if(L, status, 1);
  lua_pushinteger(L, kind.decimals);
  lua_pushboolean(L, kind.gaps);
  return raise_if(L, status, 3);
}

static int discard(lua_State *L) {
  npy_writer_close(luaL_checkudata(L, 1, writer_type));
  return 0;
}

// create(path, dtype, length, the decimals of dates or nil) starts the file under another name. It gives the
// writer, which is to be closed, that name, and the bytes before the first element.
static int create(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  Dtype dtype = dtype_named(luaL_checkstring(L, 2));
  Shape shape = {1, {luaL_checkinteger(L, 3)}};
  Kind kind = {lua_isinteger(L, 4) ? KIND_DATE : KIND_NUMBER, .decimals = (int8_t)lua_tointeger(L, 4)};
  NpyWriter *writer = lua_newuserdatauv(L, sizeof *writer, 1);
  *writer = (NpyWriter){0};
  luaL_setmetatable(L, writer_type);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, 1);

  Status status = npy_writer_open(path, NULL, &(NpyArray){dtype, kind, shape, NULL}, writer);
  if (!status && !output_can_rewind(&writer->output))
    status = FAIL(STATUS_INVALID, "cannot write %s: several ranks can write only a plain file, not packed", path);
  size_t header_bytes = writer->output.buffered;
  if (!status) status = output_seek(&writer->output, 0);
  if (!status) status = output_take_name(&writer->output);
  if (status) npy_writer_close(writer);
  raise_if(L, status, 0);
  writer->rows = shape.extents[0];
  lua_pushstring(L, writer->output.temporary.name);
  lua_pushinteger(L, (lua_Integer)header_bytes);
  return 3;
}

static bool write_all(int file, const char *bytes, int64_t count, int64_t offset) {
  for (int64_t done = 0; done < count;) {
    ssize_t step = pwrite(file, bytes + done, (size_t)(count - done), offset + done);
    if (step < 0 && errno != EINTR) return false;
    if (step > 0) done += step;
  }
  return true;
}

static Status write_elements(const char *name, int64_t header_bytes, int64_t before, const Access *access) {
  // Without O_DSYNC, an NFS client may widen a write to its whole page, over the neighbouring rank's elements.
  int file = open(name, O_WRONLY | O_DSYNC | O_CLOEXEC);
  if (file < 0) return FAIL(STATUS_SYSTEM, "cannot open %s, which rank 0 made: %m; do the ranks share files?", name);
  int64_t size = access_element_bytes(access);
  bool is_written = write_all(file, access->memory.data, access->memory.length * size, header_bytes + before * size);
  Status status = is_written ? STATUS_OK : FAIL(STATUS_SYSTEM, "cannot write this rank's part: %m");
  return close(file) == 0 || status ? status : FAIL(STATUS_SYSTEM, "cannot write this rank's part: %m");
}

// write(the temporary name, the bytes of its header, the elements before this part, the part on the CPU)
static int write_part(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  int64_t header_bytes = luaL_checkinteger(L, 2), before = luaL_checkinteger(L, 3);
  Access access;
  Status status = access_begin(L, 4, GPULUA_READ, &access);
  if (!status) status = write_elements(name, header_bytes, before, &access);
  access_end(&access);
  return raise_if(L, status, 0);
}

static int publish(lua_State *L) { return raise_if(L, npy_writer_publish(luaL_checkudata(L, 1, writer_type)), 0); }

void open_files(lua_State *L) {
  static const luaL_Reg closers[] = {{"__close", discard}, {"__gc", discard}, {0}};
  static const luaL_Reg functions[] = {
      {"read", read_part}, {"create", create}, {"write", write_part}, {"publish", publish}, {0}};
  luaL_newmetatable(L, writer_type);
  luaL_setfuncs(L, closers, 0);
  lua_pop(L, 1);
  luaL_setfuncs(L, functions, 0);
}
