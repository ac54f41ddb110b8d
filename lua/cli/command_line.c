#include "cli/command_line.h"

#include <string.h>

enum { UNKNOWN = '?', MISSING_VALUE = ':' };

static const struct {
  const char *name;
  char letter;
  bool takes_value;
} known_options[] = {{"-e", 'e', true},      {"-l", 'l', true},      {"-v", 'v', false},       {"-W", 'W', false},
                     {"-E", 'E', false},     {"-i", 'i', false},     {"--", '-', false},       {"--device", 'd', true},
                     {"--info", 'I', false}, {"--help", 'h', false}, {"--profile", 'p', false}};

void print_usage(FILE *file) {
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

Option next_option(const CommandLine *line, int *index) {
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

bool parse_command_line(int count, char **words, CommandLine *line) {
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
