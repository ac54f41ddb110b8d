// A program as given to NVRTC, and its form on disk: a folder of program.cu, options.txt and the link include/.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace fs = std::filesystem;

inline std::string read_file(const fs::path &path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

inline void write_file(const fs::path &path, const std::string &text) {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path, std::ios::binary);
  file << text;
  file.close();
}

inline std::vector<std::string> lines_of(const std::string &text) {
  std::istringstream stream(text);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

inline bool starts_with(const std::string &text, const std::string &start) { return text.rfind(start, 0) == 0; }

inline std::string digest(const std::string &text) { return std::to_string(std::hash<std::string>()(text)); }

struct TemporaryFolder {
  fs::path path;

  explicit TemporaryFolder(const fs::path &parent) {
    std::string name = parent / ".emulator-XXXXXX";
    if (!mkdtemp(name.data())) throw std::system_error(errno, std::generic_category(), name);
    path = name;
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
};

// Renames it into place, so that many processes can share the parent. An earlier one of that name stays.
inline void publish(const TemporaryFolder &draft, const fs::path &name) {
  std::error_code already_there;
  fs::rename(draft.path, draft.path.parent_path() / name, already_there);
}

inline const std::string ARCHITECTURE_OPTION = "--gpu-architecture=sm_";

struct Program {
  std::string source;
  std::map<std::string, std::string> headers;
  std::vector<std::string> options;

  std::string headers_digest() const {
    std::string digests;
    for (const auto &[name, text] : headers) digests += name + digest(text);
    return digest(digests);
  }

  // Folders with one parent share their headers, which lie beside them.
  void save(const fs::path &folder) const {
    fs::path include = ".include-" + headers_digest();
    if (!fs::exists(folder.parent_path() / include)) {
      TemporaryFolder draft(folder.parent_path());
      for (const auto &[name, text] : headers) write_file(draft.path / name, text);
      publish(draft, include);
    }
    fs::create_directory_symlink(".." / include, folder / "include");
    write_file(folder / "program.cu", source);
    std::string lines;
    for (const std::string &option : options) lines += option + "\n";
    write_file(folder / "options.txt", lines);
  }

  static Program load(const fs::path &folder) {
    Program program{read_file(folder / "program.cu"), {}, lines_of(read_file(folder / "options.txt"))};
    for (const fs::path &header : fs::directory_iterator(folder / "include"))
      program.headers[header.filename()] = read_file(header);
    return program;
  }
};
