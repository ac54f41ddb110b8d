// Most of a kernel's functions are those of earlier kernels, and making their code is most of a compile. So objects
// are kept in a store, and a function that one of them defines is linked instead of being compiled again.
//
// The symbol of each __device__ function is tagged with a key of all that its code depends on: its text, the
// functions, structs and enums that it mentions, and every other declaration before it. The store links that key to
// its object.
#pragma once

#include <algorithm>
#include <set>
#include <string_view>
#include <unordered_set>

#include "program.h"

// What __device__ is defined as.
inline const std::string DEVICE_MARK = "emulator_device_function";
// After a key, it marks a function that the compiler has accepted, whether or not it made code for it.
inline const std::string ACCEPTED = "accepted";

struct Declaration {
  std::string text;
  std::vector<std::string> words;
  size_t body = std::string::npos; // where the first brace is
  std::string name;                // the word before the last parenthesis that comes before the body
  std::string key;                 // of a __device__ function

  bool starts_with(const char *word) const { return !words.empty() && words[0] == word; }
  bool mentions(const std::string &word) const { return std::count(words.begin(), words.end(), word); }
};

inline size_t end_of_token(std::string_view text, size_t at) {
  auto in_word = [&](size_t i) { return i < text.size() && (isalnum((unsigned char)text[i]) || text[i] == '_'); };
  char first = text[at];
  if (first == '#') return std::min(text.find('\n', at), text.size());
  if (first == '"' || first == '\'')
    for (at++; at < text.size() && text[at] != first;) at += text[at] == '\\' ? 2 : 1;
  else
    while (in_word(at) && in_word(at + 1)) at++;
  return std::min(at + 1, text.size());
}

// Cuts preprocessed source after each outermost semicolon, directive, and brace that ends no typedef.
inline std::vector<Declaration> declarations_of(std::string_view source) {
  std::vector<Declaration> all(1);
  int depth = 0;
  for (size_t at = 0, end; at < source.size(); at = end) {
    end = end_of_token(source, at);
    Declaration &last = all.back();
    std::string_view token = source.substr(at, end - at);
    char first = token[0];
    if (isalpha((unsigned char)first) || first == '_') last.words.emplace_back(token);
    if (depth == 0 && first == '{') last.body = last.text.size();
    if (depth == 0 && first == '(' && !last.words.empty()) last.name = last.words.back();
    last.text += token;
    depth += (first == '{' || first == '(') - (first == '}' || first == ')');
    if (depth == 0 && (first == ';' || first == '#' || (first == '}' && !last.starts_with("typedef"))))
      all.emplace_back();
  }
  return all;
}

// Prototypes, and variables outside functions, would tie a function to more than its name says.
inline bool can_be_split(const std::vector<Declaration> &declarations) {
  return std::all_of(declarations.begin(), declarations.end(), [](const Declaration &one) {
    bool is_function = !one.name.empty() && one.body != std::string::npos && one.text.find('=') > one.body;
    return is_function || !(one.mentions(DEVICE_MARK) || one.mentions("thread_local"));
  });
}

// Words without which nothing can depend on the declaration; none if that is not plain from its form.
inline std::vector<std::string> names_of(const Declaration &one) {
  if (one.mentions(DEVICE_MARK)) return {one.name};
  if (one.starts_with("enum")) return {one.words.begin() + 1, one.words.end()};
  bool is_plain_struct = one.starts_with("typedef") && one.text.find("typedef struct {") != std::string::npos &&
                         !one.mentions("enum") && one.text.find(',', one.text.rfind('}')) == std::string::npos &&
                         one.name.empty();
  if (is_plain_struct) return {one.words.back()};
  return {};
}

// `context` starts as all else that code depends on.
inline void assign_keys(std::vector<Declaration> &declarations, std::string context) {
  std::map<std::string, std::string> keys;
  for (Declaration &one : declarations) {
    std::string whole = context + one.text;
    for (const std::string &word : one.words)
      if (auto found = keys.find(word); found != keys.end()) whole += found->second;
    std::string key = "f" + digest(whole) + "_";
    std::vector<std::string> names = names_of(one);
    for (const std::string &name : names) keys[name] = digest(keys[name] + key);
    // The semicolon after an enum declares nothing.
    if (names.empty() && !one.words.empty()) context = key;
    if (one.mentions(DEVICE_MARK)) one.key = key;
  }
}

inline std::string plain_head(const Declaration &function) {
  std::istringstream words(function.text.substr(0, function.body));
  std::string head;
  for (std::string word; words >> word;)
    if (word != "static" && word != "inline" && word != DEVICE_MARK) head += word + " ";
  return head;
}

// The source that is left to compile; `objects` gets those that must be linked after it. Built-ins and accepted
// functions are left out unless something mentions them.
inline std::string without_stored(const std::vector<Declaration> &declarations, const fs::path &store,
                                  std::set<std::string> &objects) {
  std::string source;
  std::unordered_set<std::string_view> mentioned;
  // Callers first: by the time one is in the store, so is all that it calls.
  for (auto one = declarations.rbegin(); one != declarations.rend(); ++one) {
    if (!mentioned.count(one->name) &&
        (one->key.empty() ? one->starts_with("inline") : fs::is_symlink(store / (one->key + ACCEPTED))))
      continue;
    mentioned.insert(one->words.begin(), one->words.end());
    if (one->key.empty()) {
      source.insert(0, one->text);
      continue;
    }
    std::error_code absent;
    fs::path object = fs::read_symlink(store / one->key, absent);
    if (!absent) objects.insert(store / object);
    std::string function = plain_head(*one) + (absent ? one->text.substr(one->body) : ";");
    source.insert(0, "\n[[gnu::abi_tag(\"" + one->key + "\")]] " + (absent ? "inline " : "") + function);
  }
  return source;
}

// The compiler leaves out functions that nothing calls.
inline void add_to_store(const std::vector<Declaration> &declarations, const fs::path &store, const fs::path &object) {
  std::string bytes = read_file(object), name = digest(bytes) + ".o";
  fs::rename(object, store / name);
  std::error_code already_there;
  for (const Declaration &one : declarations) {
    if (one.key.empty()) continue;
    fs::create_symlink(name, store / (one.key + ACCEPTED), already_there);
    if (bytes.find(one.key) != std::string::npos) fs::create_symlink(name, store / one.key, already_there);
  }
}
