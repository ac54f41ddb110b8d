#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "include/gpulua_common.h"

void status_describe(const char *format, ...) {
  char text[STATUS_MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  memcpy((char *)gpulua_error_message(), text, strlen(text) + 1);
}

const char *status_message(void) { return gpulua_error_message(); }
