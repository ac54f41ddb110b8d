// What -v and --info print.
#pragma once

void print_version(void);
// `chosen` is the value of --device, or NULL.
void print_info(const char *chosen);
