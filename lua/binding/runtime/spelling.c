#include "binding/runtime/spelling.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "binding/runtime/embedded_lua.h"

// ---- By spelling ----

enum { COMPARED_BYTES = 32 };

static int least(int a, int b) { return a < b ? a : b; }

// Insertions, deletions, substitutions and swaps of neighbours each count as one.
static int edit_distance(const char *a, const char *b) {
  int rows = (int)strnlen(a, COMPARED_BYTES), columns = (int)strnlen(b, COMPARED_BYTES);
  int cost[COMPARED_BYTES + 1][COMPARED_BYTES + 1] = {{0}};
  for (int i = 0; i <= rows; i++) cost[i][0] = i;
  for (int j = 0; j <= columns; j++) cost[0][j] = j;
  for (int i = 1; i <= rows; i++)
    for (int j = 1; j <= columns; j++) {
      int best = least(least(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) best = least(best, cost[i - 2][j - 2] + 1);
      cost[i][j] = best;
    }
  return cost[rows][columns];
}

int spelling_distance(const char *typed, const char *known) {
  bool abbreviates = typed[0] && strncmp(typed, known, strlen(typed)) == 0;
  return abbreviates ? 1 : edit_distance(typed, known);
}

// ---- By meaning ----

// The words of NumPy, pandas and SQL. A row holds only where its `name` is among the choices.
typedef struct {
  const char *kind, *words, *name;
  const char *usage; // NULL if the name says it all
} Synonyms;

static const Synonyms synonyms[] = {
#define ROW(kind, words, name) {kind, words, name, NULL},
#define USAGE(kind, words, name, usage) {kind, words, name, usage},
#define CALLS(words, name, usage) {"function method", words, name, usage},
#include "binding/runtime/synonyms.def"
};

static bool has_word(const char *words, const char *word) {
  size_t length = strlen(word);
  for (const char *at = words; *at; at += strspn(at, " ")) {
    size_t own = strcspn(at, " ");
    if (own == length && strncmp(at, word, length) == 0) return true;
    at += own;
  }
  return false;
}

static bool is_among(const char *name, const char *const names[]) {
  while (*names && strcmp(*names, name) != 0) names++;
  return *names;
}

// For no names, any will do.
static const Synonyms *find_synonyms(const char *word, const char *kind, const char *const names[]) {
  for (const Synonyms *row = synonyms; row < synonyms + sizeof synonyms / sizeof *row; row++)
    if (has_word(row->kind, kind) && has_word(row->words, word) && (!names || is_among(row->name, names))) return row;
  return NULL;
}

int push_equivalent(lua_State *L, const char *word) {
  const Synonyms *row = find_synonyms(word, "function", NULL);
  if (!row) return 0;
  lua_pushstring(L, row->usage);
  lua_pushstring(L, row->name);
  return 2;
}

// ---- Errors ----

enum { MAX_LISTED = 32 };

void raise_unknown(Context *c, const char *name, const char *kind, const char *const names[]) {
  const Synonyms *row = find_synonyms(name, kind, names);
  if (row && row->usage) raise_error(c, "unknown %s '%s'; try %s", kind, name, row->usage);
  const char *nearest = names[0];
  assert(nearest);
  int count = 0;
  for (; names[count]; count++)
    if (spelling_distance(name, names[count]) < spelling_distance(name, nearest)) nearest = names[count];
  if (row || 3 * (size_t)spelling_distance(name, nearest) <= strlen(name) + 1)
    raise_error(c, "unknown %s '%.60s'; did you mean '%s'?", kind, name, row ? row->name : nearest);

  // So far off, the nearest is a poor guess.
  if (count > MAX_LISTED) raise_error(c, "unknown %s '%.60s'; the nearest is '%s'", kind, name, nearest);
  lua_pushstring(c->L, names[0]);
  for (int i = 1; names[i]; i++) {
    lua_pushfstring(c->L, ", %s", names[i]);
    lua_concat(c->L, 2);
  }
  raise_error(c, "unknown %s '%.60s'; the nearest is '%s' (of %s)", kind, name, nearest, lua_tostring(c->L, -1));
}

// ---- Methods and functions ----

// Whether the script looks up the name at index 2 in order to call it.
static bool is_for_call(lua_State *L) {
  lua_Debug frame;
  if (!lua_getstack(L, 1, &frame) || !lua_getinfo(L, "Sl", &frame) || strcmp(frame.what, "C") == 0) return false;
  if (is_embedded(frame.source)) return false;
  require_embedded(L, "lib.lookups");
  lua_getinfo(L, "f", &frame);
  lua_pushinteger(L, frame.currentline);
  lua_pushvalue(L, 2);
  lua_newtable(L);
  for (int local = 1; lua_getlocal(L, &frame, local); local++) {
    if (lua_rawequal(L, -1, 2))
      lua_rawseti(L, -2, local - 1);
    else
      lua_pop(L, 1);
  }
  lua_call(L, 4, 1);
  bool is_called = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return is_called;
}

static int compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void refuse_unknown_call(Context *c, const char *kind, int members) {
  enum { MAX_NAMES = 256 };
  lua_State *L = c->L;
  if (lua_type(L, 2) != LUA_TSTRING || !is_for_call(L)) return;
  const char *name = lua_tostring(L, 2), *names[MAX_NAMES + 1] = {0};
  size_t count = 0;
  for (lua_pushnil(L); lua_next(L, members); lua_pop(L, 1))
    if (lua_type(L, -2) == LUA_TSTRING && count < MAX_NAMES) names[count++] = lua_tostring(L, -2);
  if (count == 0) return;
  // The order of a table differs between runs, and would break ties.
  qsort((void *)names, count, sizeof *names, compare_names);
  if (is_among(name, names)) raise_error(c, "'%s' is no method; call it as gpu.%s(...)", name, name);
  if (c->state->without_files &&
      has_word("load save read_csv write_csv read_parquet write_parquet chunks writer kernel", name))
    raise_error(c, "there is no '%s', since the host allows no files", name);
  if (c->state->confined && strcmp(name, "new_stream") == 0)
    raise_error(c, "there is no '%s', since the host confines this script", name);
  raise_unknown(c, name, kind, names);
}

static int index_members(lua_State *L) {
  Context c = enter_finalizer(L);
  if (lua_istable(L, 1)) refuse_unknown_call(&c, function_variant(L) ? "method" : "function", 1);
  return 0;
}

void explain_unknown_calls(lua_State *L, bool of_methods) {
  lua_createtable(L, 0, 1);
  push_function(L, &(Function){"index", index_members, of_methods});
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
}
