// The stand-in NVRTC: the host's compiler turns a program into a shared object, whose bytes pass for the cubin.
#include <cuda.h>
#include <fcntl.h>
#include <nvrtc.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "base/text.h"
#include "reuse.h"

extern "C" const EmbeddedFile prelude_files[];

struct _nvrtcProgram : Program {
  std::string log, image;
  std::string expression, symbol; // of a user's kernel
};

namespace {

const int ARCHITECTURES[] = {75, 80, 86, 89, 90};

// One to a line. Most kernels run for less time than they take to compile.
const char FLAGS[] = "-O0\n-std=c++17\n-pipe\n-w\n-fmax-errors=5\n-fPIC\n-nostdinc\n-Iinclude\n"
                     "-ffp-contract=off\n-fno-strict-aliasing\n-fsigned-char\n-fno-math-errno\n-fvisibility=hidden\n"
                     "-fno-builtin\n-fno-exceptions\n-fno-rtti\n-fno-asynchronous-unwind-tables\n-fno-stack-protector\n"
                     "-fno-extern-tls-init\n-fno-gnu-unique\n-ffunction-sections\n-fdata-sections\n"
                     "-fsanitize=alignment\n-fsanitize-undefined-trap-on-error\n";

// EMULATOR_CXXFLAGS adds to them: -O1 for long arrays, say.
std::vector<std::string> compiler_command(std::initializer_list<std::string> arguments = {}) {
  std::vector<std::string> command = lines_of(HOST_COMPILER "\n" + std::string(FLAGS));
  const char *more = getenv("EMULATOR_CXXFLAGS");
  std::istringstream words(more ? more : "");
  for (std::string word; words >> word;) command.push_back(word);
  command.insert(command.end(), arguments);
  return command;
}

std::string settings() {
  std::string words;
  for (const std::string &word : compiler_command()) words += word;
  return words;
}

bool run_command(std::vector<std::string> command, const fs::path &folder) {
  std::vector<char *> words;
  words.reserve(command.size() + 1);
  for (std::string &word : command) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "log", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child;
  int error = posix_spawn(&child, words[0], &actions, nullptr, words.data(), environ), status = -1;
  posix_spawn_file_actions_destroy(&actions);
  if (error) throw std::system_error(error, std::generic_category(), command[0]);
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status == 0;
}

void keep_source(const Program &program, const fs::path &folder) {
  fs::create_directories(folder);
  TemporaryFolder draft(folder);
  program.save(draft.path);
  publish(draft, digest(program.source + program.headers_digest()));
}

// Each object has the names that a kernel exports, and those of the first count.
bool link(const fs::path &folder, const std::set<std::string> &others) {
  std::vector<std::string> command = {HOST_LINKER, "-shared", "-s",       "--gc-sections",
                                      "-zmuldefs", "-oimage", "program.o"};
  command.insert(command.end(), others.begin(), others.end());
  return run_command(command, folder);
}

bool build_whole(const fs::path &folder, std::vector<std::string> command = compiler_command()) {
  command.insert(command.end(), {"-c", "-xc++", "program.cu"});
  return run_command(command, folder) && link(folder, {});
}

// The interpreter runs for far longer than it takes to compile, and many processes ask for it.
bool build_optimised(const fs::path &folder, const fs::path &store, const Program &program) {
  fs::path kept = store / digest(settings() + program.source + program.headers_digest());
  if (fs::exists(kept)) return fs::copy_file(kept, folder / "image");
  if (!build_whole(folder, compiler_command({"-O1"}))) return false;
  std::error_code already_there;
  fs::create_hard_link(folder / "image", kept, already_there);
  return true;
}

bool build_with_store(const fs::path &folder, const fs::path &store) {
  if (!run_command(compiler_command({"-E", "-P", "-D__device__=" + DEVICE_MARK, "-otext", "-xc++", "program.cu"}),
                   folder))
    return false;
  std::string text = read_file(folder / "text");
  std::vector<Declaration> declarations = declarations_of(text);
  // A kernel without a bound would get that of a stored object.
  if (!can_be_split(declarations) || text.find("emulator_bound") == std::string::npos) return false;
  assign_keys(declarations, settings());
  std::set<std::string> objects;
  write_file(folder / "program.ii", without_stored(declarations, store, objects));
  if (!run_command(compiler_command({"-c", "program.ii"}), folder) || !link(folder, objects)) return false;
  add_to_store(declarations, store, folder / "program.o");
  return true;
}

// `extern __shared__ T name[];` has no counterpart, and becomes a pointer.
std::string with_dynamic_shared(std::string source) {
  const std::string start = "extern __shared__ ";
  for (size_t at, end;
       (at = source.find(start)) != std::string::npos && (end = source.find("[]", at)) != std::string::npos;) {
    size_t name = source.rfind(' ', end) + 1;
    std::string type = source.substr(at + start.size(), name - at - start.size());
    source.replace(end, 2, " = (" + type + "*)emulator_dynamic_shared");
    source.replace(at, name - at, type + "*");
  }
  return source;
}

nvrtcResult compile(_nvrtcProgram &program) {
  int capability = 0;
  for (const std::string &option : program.options)
    if (starts_with(option, ARCHITECTURE_OPTION)) capability = std::stoi(option.substr(ARCHITECTURE_OPTION.size()));
  if (!std::count(std::begin(ARCHITECTURES), std::end(ARCHITECTURES), capability)) return NVRTC_ERROR_INVALID_OPTION;

  Program host = program;
  for (const EmbeddedFile *file = prelude_files; file->name; file++) host.headers[file->name] = file->text;
  bool for_user = !program.expression.empty();
  std::string entry =
      for_user ? "EMULATOR_USER_ENTRY(\"" + program.symbol + "\", " + program.expression + ")" : "EMULATOR_ENTRY(run)";
  host.source = "#define __CUDA_ARCH__ " + std::to_string(capability * 10) + "\n#include \"builtins.cuh\"\n#line 1\n" +
                with_dynamic_shared(program.source) + "\n" + entry +
                "\nEMULATOR_EXPORT const int emulator_capability = __CUDA_ARCH__ / 10;\n";
  const char *named = getenv("EMULATOR_OBJECT_DIR");
  std::optional<TemporaryFolder> own;
  fs::path store = named && *named ? fs::absolute(named) : own.emplace(fs::temp_directory_path()).path;
  fs::create_directories(store);
  TemporaryFolder folder(store);
  host.save(folder.path);
  // The store takes a function's name in an object for its code, which an optimiser may have inlined instead.
  bool shares = !own && !for_user && !getenv("EMULATOR_CXXFLAGS");
  // Only the whole program's errors have the right files and lines.
  bool compiled = program.headers.count("interpreter.cu")
                      ? build_optimised(folder.path, store, host)
                      : (shares && build_with_store(folder.path, store)) || build_whole(folder.path);
  program.log = read_file(folder.path / "log");
  program.image = read_file(folder.path / "image");
  // A program that fails may be meant to; its caller has the log.
  if (!compiled) return NVRTC_ERROR_COMPILATION;
  if (const char *kept = getenv("EMULATOR_SOURCE_DIR"); kept && *kept) keep_source(program, kept);
  return NVRTC_SUCCESS;
}

} // namespace

// No real release has such a minor version. It changes with the emulator, so that cached kernels do not go stale.
nvrtcResult nvrtcVersion(int *major, int *minor) {
  if (const char *release = getenv("EMULATOR_NVRTC_VERSION")) {
    char dot;
    std::istringstream(release) >> *major >> dot >> *minor;
    return NVRTC_SUCCESS;
  }
  std::string identity = settings();
  for (const EmbeddedFile *file = prelude_files; file->name; file++) identity += file->text;
  *major = CUDA_VERSION / 1000;
  *minor = 1000000 + std::hash<std::string>()(identity) % 9000000;
  return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result) {
  switch (result) {
  case NVRTC_SUCCESS: return "NVRTC_SUCCESS";
  case NVRTC_ERROR_INVALID_OPTION: return "NVRTC_ERROR_INVALID_OPTION";
  case NVRTC_ERROR_INVALID_PROGRAM: return "NVRTC_ERROR_INVALID_PROGRAM";
  case NVRTC_ERROR_COMPILATION: return "NVRTC_ERROR_COMPILATION";
  default: return "NVRTC_ERROR_INTERNAL_ERROR";
  }
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
  *count = std::size(ARCHITECTURES);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *architectures) {
  memcpy(architectures, ARCHITECTURES, sizeof ARCHITECTURES);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *, int header_count,
                               const char *const *headers, const char *const *names) {
  *program = new _nvrtcProgram;
  (*program)->source = source;
  for (int i = 0; i < header_count; i++) (*program)->headers[names[i]] = headers[i];
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char *const expression) {
  program->expression = expression;
  program->symbol = "_Z" + digest(expression);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char *const expression, const char **symbol) {
  *symbol = program->symbol.c_str();
  return program->expression == expression ? NVRTC_SUCCESS : NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char *const *options) {
  program->options.assign(options, options + option_count);
  if (const char *gate = getenv("EMULATOR_NVRTC_GATE");
      gate && program->source.find(read_file(gate)) != std::string::npos)
    while (access(gate, F_OK) == 0) usleep(1000);
  if (const char *result = getenv("EMULATOR_NVRTC_RESULT")) return (nvrtcResult)std::stoi(result);
  try {
    return compile(*program);
  } catch (const std::exception &error) {
    program->log = error.what();
    return NVRTC_ERROR_INTERNAL_ERROR;
  }
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *bytes) {
  *bytes = program->log.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log) {
  memcpy(log, program->log.c_str(), program->log.size() + 1);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *bytes) {
  *bytes = program->image.size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *image) {
  program->image.copy(image, program->image.size());
  return NVRTC_SUCCESS;
}

// No emulated device is newer than this compiler, so none needs PTX.
nvrtcResult nvrtcGetPTXSize(nvrtcProgram, size_t *) { return NVRTC_ERROR_INVALID_PROGRAM; }
nvrtcResult nvrtcGetPTX(nvrtcProgram, char *) { return NVRTC_ERROR_INVALID_PROGRAM; }
