// A program as given to NVRTC, and its form on disk: a folder of program.cu, options.txt and include/.
#pragma once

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

inline const std::string ARCHITECTURE_OPTION = "--gpu-architecture=sm_";

struct Program {
  std::string source;
  std::map<std::string, std::string> headers;
  std::vector<std::string> options;

  void save(const fs::path &folder) const {
    fs::create_directories(folder / "include");
    write_file(folder / "program.cu", source);
    for (const auto &[name, text] : headers) write_file(folder / "include" / name, text);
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
