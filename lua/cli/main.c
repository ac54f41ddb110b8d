// The gpulua program: Lua 5.4 with the module loaded.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <lualib.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "binding/runtime/embedded_lua.h"
#include "cli/cli.h"
#include "gpulua.h"
#include "task/task.h"

#if GPULUA_HAS_CUDA
#include "cuda/jit/cache.h"
#include "device/cuda_driver.h"
#endif

// ---- The arguments: those of lua5.4, and a few long options ----

typedef struct {
  int count;
  char **words;
  int script; // the index of the script's name, or `count` if there is none
  bool interactive, profile, version, info, help, ignore_environment, has_statements;
  const char *device;
} CommandLine;

typedef struct {
  char letter;       // the short name, or what stands for a long one
  const char *value; // of -e, -l and --device
} Option;

enum { UNKNOWN = '?', MISSING_VALUE = ':' };

static const struct {
  const char *name;
  char letter;
  bool takes_value;
} known_options[] = {{"-e", 'e', true},      {"-l", 'l', true},      {"-v", 'v', false},       {"-W", 'W', false},
                     {"-E", 'E', false},     {"-i", 'i', false},     {"--", '-', false},       {"--device", 'd', true},
                     {"--info", 'I', false}, {"--help", 'h', false}, {"--profile", 'p', false}};

static void print_usage(FILE *file) {
  (void)fputs("usage: gpulua [options] [script [args]]\n"
              "Runs Lua 5.4 with the gpulua module as the global 'gpu'; with no script, as a REPL.\n"
              "  -e stat        run the string 'stat'\n"
              "  -i             enter the REPL after running the script\n"
              "  -l mod         require 'mod' into the global 'mod'\n"
              "  -l g=mod       require 'mod' into the global 'g'\n"
              "  -v             show the version\n"
              "  -W             turn warnings on\n"
              "  -E             ignore LUA_INIT, LUA_PATH and LUA_CPATH\n"
              "  --device name  put new arrays on that device: cpu, cuda or cuda:N\n"
              "  --info         show the devices, the versions and the kernel cache\n"
              "  --profile      show the time and the memory traffic of each line\n"
              "  --help         show this text\n"
              "  --             stop handling options\n"
              "  -              stop handling options and run standard input\n",
              file);
}

// Reads the option at *index, which is below line->script, and moves past it.
static Option next_option(const CommandLine *line, int *index) {
  const char *word = line->words[(*index)++];
  for (size_t i = 0; i < sizeof known_options / sizeof *known_options; i++) {
    size_t length = strlen(known_options[i].name);
    if (strncmp(word, known_options[i].name, length) != 0) continue;
    Option option = {known_options[i].letter, word + length};
    if (!known_options[i].takes_value) {
      if (*option.value == '\0') return option;
    } else if (*option.value == '\0') {
      if (*index == line->count || line->words[*index][0] == '-') return (Option){MISSING_VALUE, NULL};
      option.value = line->words[(*index)++];
      return option;
    } else if (word[1] != '-' || *option.value++ == '=') { // -estat, or --device=cpu
      return option;
    }
  }
  return (Option){UNKNOWN, NULL};
}

static bool refuse(const char *word, const char *reason) {
  (void)fprintf(stderr, "gpulua: the option '%s' %s\n", word, reason);
  print_usage(stderr);
  return false;
}

static bool is_option(const char *word) { return word[0] == '-' && word[1] != '\0'; }

// Reports a mistake on standard error, and then returns false.
static bool parse_command_line(int count, char **words, CommandLine *line) {
  *line = (CommandLine){.count = count, .words = words, .script = count > 0 ? 1 : 0};
  while (line->script < count && is_option(words[line->script])) {
    const char *word = words[line->script];
    Option option = next_option(line, &line->script);
    switch (option.letter) {
    case '-': return true;
    case 'e': line->has_statements = true; break;
    case 'v': line->version = true; break;
    case 'E': line->ignore_environment = true; break;
    case 'd': line->device = option.value; break;
    case 'I': line->info = true; break;
    case 'h': line->help = true; break;
    case 'i': line->interactive = line->version = true; break;
    case 'p': line->profile = true; break;
    case UNKNOWN: return refuse(word, "is unrecognized");
    case MISSING_VALUE: return refuse(word, "needs an argument");
    default: break; // -l and -W act in their turn
    }
  }
  return true;
}

// ---- What -v and --info print ----

static void print_version(void) { puts("gpulua " GPULUA_VERSION " (" LUA_RELEASE ")"); }

static void print_device(const Device *device) {
  printf("%-14s %s, %zu MiB, ", device->name, device->model, device->memory_bytes >> 20);
  if (device->kind == DEVICE_CUDA)
    printf("%d multiprocessors, sm_%d\n", device->processors, device->capability);
  else
    printf("%d threads\n", device->processors);
}

#if GPULUA_HAS_CUDA
static void print_cuda_version(const char *of, int version) {
  printf("%-14s %d.%d\n", of, version / 1000, version % 1000 / 10);
}

static void print_cuda(void) {
  int driver;
  print_cuda_version("CUDA Toolkit", CUDA_VERSION);
  if (!device_why_no_gpu() && cuda.cuDriverGetVersion(&driver) == CUDA_SUCCESS)
    print_cuda_version("CUDA driver", driver);
  if (nvrtc_load() == STATUS_OK) printf("%-14s %d.%d\n", "NVRTC", nvrtc.version[0], nvrtc.version[1]);
  const char *folder = kernel_cache_folder();
  printf("%-14s %s\n", "kernel cache", folder ? folder : "none");
}
#else
static void print_cuda(void) { printf("%-14s none in this build, and so no kernel cache\n", "CUDA Toolkit"); }
#endif

// `chosen` is the value of --device, or NULL.
static void print_info(const char *chosen) {
  print_version();
  print_cuda();
  Device *devices[MAX_DEVICES], *current;
  for (int i = 0, count = device_list(devices); i < count; i++) print_device(devices[i]);
  const char *why = device_why_no_gpu();
  if (why) printf("%-14s %s\n", "no GPU", why);
  Status status = chosen ? device_find(chosen, &current) : device_default(&current);
  printf("%-14s %s\n", "default device", status == STATUS_OK ? current->name : status_message());
}

// ---- Running pieces of Lua ----

static int tidy_message(lua_State *L) {
  require_embedded(L, "lib.error_text");
  lua_insert(L, 1);
  lua_call(L, 2, 1);
  return 1;
}

bool report(lua_State *L, int status, bool briefly) {
  if (status == LUA_OK) return true;
  // Without memory, the module may not even be open.
  if (status != LUA_ERRMEM && lua_isstring(L, -1)) {
    lua_pushcfunction(L, tidy_message);
    lua_insert(L, -2);
    lua_pushboolean(L, briefly);
    (void)lua_pcall(L, 2, 1, 0);
  }
  const char *message = lua_tostring(L, -1);
  (void)fflush(stdout);
  (void)fprintf(stderr, "%s%s\n", briefly ? "" : "gpulua: ", message ? message : "(error object is not a string)");
  lua_pop(L, 1);
  return false;
}

static int add_traceback(lua_State *L) {
  const char *message = lua_tostring(L, 1);
  if (!message && luaL_callmeta(L, 1, "__tostring") && lua_type(L, -1) == LUA_TSTRING) return 1;
  if (!message) message = lua_pushfstring(L, "(error object is a %s value)", luaL_typename(L, 1));
  luaL_traceback(L, L, message, 1);
  return 1;
}

int call_traced(lua_State *L, int arguments, int results, InterruptMode mode) {
  int handler = lua_gettop(L) - arguments;
  lua_pushcfunction(L, add_traceback);
  lua_insert(L, handler);
  InterruptMode before = interrupt_set_mode(mode);
  int status = lua_pcall(L, arguments, results, handler);
  interrupt_set_mode(before);
  lua_remove(L, handler);
  return status;
}

static bool call(lua_State *L, int arguments, int results) {
  return report(L, call_traced(L, arguments, results, INTERRUPT_ONCE), false);
}

static bool run_string(lua_State *L, const char *source, const char *chunk_name) {
  return report(L, luaL_loadbuffer(L, source, strlen(source), chunk_name), false) && call(L, 0, 0);
}

static int push_script_arguments(lua_State *L) {
  if (lua_getglobal(L, "arg") != LUA_TTABLE) luaL_error(L, "'arg' is not a table");
  int list = lua_gettop(L), count = (int)luaL_len(L, list);
  luaL_checkstack(L, count + LUA_MINSTACK, "too many arguments to the script");
  for (int i = 1; i <= count; i++) lua_rawgeti(L, list, i);
  lua_remove(L, list);
  return count;
}

// A null path is standard input. With `pass_arg`, the chunk gets the list in the global `arg`.
static bool run_file(lua_State *L, const char *path, bool pass_arg) {
  return report(L, luaL_loadfile(L, path), false) && call(L, pass_arg ? push_script_arguments(L) : 0, 0);
}

// "module" or "global=module".
static bool run_require(lua_State *L, const char *request) {
  size_t name_length = strcspn(request, "=");
  const char *global = lua_pushlstring(L, request, name_length);
  lua_getglobal(L, "require");
  lua_pushstring(L, request[name_length] ? request + name_length + 1 : request);
  bool loaded = call(L, 1, 1);
  if (loaded) lua_setglobal(L, global);
  lua_pop(L, 1);
  return loaded;
}

// LUA_INIT_5_4, else LUA_INIT.
static bool run_init(lua_State *L) {
  const char *chunk_name = getenv("LUA_INIT" LUA_VERSUFFIX) ? "=LUA_INIT" LUA_VERSUFFIX : "=LUA_INIT";
  const char *init = getenv(chunk_name + 1);
  if (!init) return true;
  return init[0] == '@' ? run_file(L, init + 1, false) : run_string(L, init, chunk_name);
}

// ---- Starting Lua ----

// The script's name is at 0, or the program's if there is no script.
static void set_arg(lua_State *L, const CommandLine *line) {
  int zero = line->script < line->count ? line->script : 0;
  lua_newtable(L);
  for (int i = 0; i < line->count; i++) {
    lua_pushstring(L, line->words[i]);
    lua_rawseti(L, -2, i - zero);
  }
  lua_setglobal(L, "arg");
}

// The upvalue is the module's path.
static int open_mpi(lua_State *L) {
  const char *path = lua_tostring(L, lua_upvalueindex(1));
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  lua_CFunction open = library ? (lua_CFunction)dlsym(library, "luaopen_gpulua_mpi") : NULL;
  return open ? open(L) : luaL_error(L, "gpulua.mpi cannot be loaded: %s", dlerror());
}

// Into the table on top of the stack, if it lies where the build or the installation of this program put it.
static void preload_mpi(lua_State *L) {
  static const char *const folders[] = {"modules", GPULUA_INSTALLED_MODULES};
  char program[PATH_MAX];
  if (!realpath("/proc/self/exe", program)) return;
  *strrchr(program, '/') = '\0';
  for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
    if (access(lua_pushfstring(L, "%s/%s/gpulua/mpi.so", program, folders[i]), R_OK) == 0) {
      lua_pushcclosure(L, open_mpi, 1);
      lua_setfield(L, -2, "gpulua.mpi");
      return;
    }
    lua_pop(L, 1);
  }
}

static void open_module(lua_State *L, const char *device) {
  // Preloaded too, so that a script that clears package.loaded still finds this copy.
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pushcfunction(L, luaopen_gpulua);
  lua_setfield(L, -2, "gpulua");
  preload_mpi(L);
  luaL_requiref(L, "gpulua", luaopen_gpulua, false);
  if (device) {
    lua_getfield(L, -1, "device");
    lua_pushstring(L, device);
    lua_call(L, 1, 0);
  }
  lua_setglobal(L, "gpu");
  lua_pop(L, 1);
}

// The reference is loaded only if it is asked for.
static int help(lua_State *L) {
  require_embedded(L, "lib.help");
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  return lua_gettop(L);
}

static lua_CFunction plain_exit;

static int wind_up_and_exit(lua_State *L) {
  if (!lua_isboolean(L, 1)) luaL_optinteger(L, 1, 0); // a bad status fails with nothing changed
  profile_report(L);
  interrupt_set_mode(INTERRUPT_KILLS); // the other modes touch the state, which may now be closed
  return plain_exit(L);
}

static bool run_options(lua_State *L, const CommandLine *line) {
  for (int index = 1; index < line->script;) {
    Option option = next_option(line, &index);
    if (option.letter == 'e' && !run_string(L, option.value, "=(command line)")) return false;
    if (option.letter == 'l' && !run_require(L, option.value)) return false;
    if (option.letter == 'W') lua_warning(L, "@on", false);
  }
  return true;
}

static bool has_orders(const CommandLine *line) {
  return line->script < line->count || line->has_statements || line->version || line->info;
}

static bool run_script(lua_State *L, const CommandLine *line) {
  if (line->script < line->count) {
    const char *name = line->words[line->script];
    bool is_stdin = strcmp(name, "-") == 0 && strcmp(line->words[line->script - 1], "--") != 0;
    return run_file(L, is_stdin ? NULL : name, true);
  }
  return has_orders(line) || run_file(L, NULL, false);
}

static int protected_main(lua_State *L) {
  const CommandLine *line = lua_touserdata(L, 1);
  if (line->ignore_environment) {
    lua_pushboolean(L, true);
    lua_setfield(L, LUA_REGISTRYINDEX, "LUA_NOENV");
  }
  luaL_openlibs(L);
  set_arg(L, line);
  open_module(L, line->device);
  lua_gc(L, LUA_GCGEN, 0, 0); // as lua5.4 does
  lua_register(L, "help", help);
  interrupt_attach(L, line->interactive);
  plain_exit = replace_function(L, LUA_OSLIBNAME, "exit", wind_up_and_exit, NOT_IN_TASKS);
  if (line->profile) profile_start(L);
  bool succeeded = (line->ignore_environment || run_init(L)) && run_options(L, line) && run_script(L, line);
  if (succeeded && line->interactive) run_repl(L);
  push_function(L, &(Function){"exit", finish_tasks, 0});
  succeeded = succeeded && call(L, 0, 0);
  profile_report(L);
  lua_pushboolean(L, succeeded);
  return 1;
}

// Lua's `print` ignores a failure, and scripts mostly ignore that of `io.write`. On a terminal, Ctrl-C causes some.
static void check_standard_output(void) {
  if (isatty(STDOUT_FILENO) || ftrylockfile(stdout) != 0) return; // a thread that holds it may be blocked for ever
  const char *cause = fflush(stdout) != 0 ? strerror(errno) : ferror(stdout) ? "some of the output was lost" : NULL;
  funlockfile(stdout);
  if (cause) report_loss("cannot write standard output: ", cause, NULL);
}

// On the way out, since os.exit, on any thread, passes main by.
static void fail_for_losses(int status, void *unused) {
  (void)unused;
  if (device_forked()) return; // they are the parent's
  report_unfinished_work();
  check_standard_output();
  if (!any_loss_reported() || status != EXIT_SUCCESS) return;
  (void)fcloseall(); // unlike fflush, it does not wait for a thread that is reading
  _exit(EXIT_FAILURE);
}

// The next file to be opened would take a closed one's number, and get what is printed. With these, every use fails.
static void plug_closed_descriptors(void) {
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
    if (fcntl(descriptor, F_GETFD) < 0) (void)!open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int count, char **words) {
  plug_closed_descriptors();
  if (on_exit(fail_for_losses, NULL) != 0) return EXIT_FAILURE;
  CommandLine line;
  if (!parse_command_line(count, words, &line)) return EXIT_FAILURE;
  if (line.help) {
    print_usage(stdout);
    return EXIT_SUCCESS;
  }
  if (!interrupt_start()) {
    (void)fputs("gpulua: cannot start a thread\n", stderr);
    return EXIT_FAILURE;
  }
  if (!has_orders(&line) && isatty(STDIN_FILENO)) line.interactive = line.version = true;
  if (line.info)
    print_info(line.device);
  else if (line.version)
    print_version();

  lua_State *L = luaL_newstate();
  if (!L) {
    (void)fputs("gpulua: not enough memory for a Lua state\n", stderr);
    return EXIT_FAILURE;
  }
  lua_pushcfunction(L, protected_main);
  lua_pushlightuserdata(L, &line);
  bool succeeded = report(L, lua_pcall(L, 1, 1, 0), false) && lua_toboolean(L, -1);
  lua_close(L);
  return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
