// A process that has both libgpulua and libgpulua_pool binds this function to one of them, and both write there.
// It has a file to itself so that no compiler inlines it.
#include "base/status.h"
#include "include/gpulua_common.h"

const char *gpulua_error_message(void) {
  static _Thread_local char message[STATUS_MESSAGE_BYTES];
  return message;
}
