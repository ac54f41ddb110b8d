// The program's arguments: those of lua5.4, and a few long options.
#pragma once

#include <stdbool.h>
#include <stdio.h>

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

// Reports a mistake on standard error, and then returns false.
bool parse_command_line(int count, char **words, CommandLine *line);
// Reads the option at *index, which is below line->script, and moves past it.
Option next_option(const CommandLine *line, int *index);
void print_usage(FILE *file);
