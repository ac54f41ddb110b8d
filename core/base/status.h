// Status codes, and the message that explains the calling thread's last failure.
#pragma once

typedef enum {
  STATUS_OK,
  STATUS_INVALID,       // a bad argument, type, length or file content
  STATUS_FAULT,         // found in the data by a pass; the message already starts with the script's line
  STATUS_OUT_OF_MEMORY, // nothing was changed, so the call may be repeated once garbage is gone
  STATUS_COLLECT_FIRST, // likewise: a large copy is due that may serve only garbage
  STATUS_DEVICE,        // the driver, the compiler or the device failed, or is missing
  STATUS_SYSTEM,        // the operating system refused: files, threads
} Status;

enum { STATUS_MESSAGE_BYTES = 1024 };

// Sets the message, whose arguments may include status_message() itself.
void status_describe(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));
const char *status_message(void);

// Macros, so that the compiler and the analyser see which status comes back.
#define FAIL(status, ...) (status_describe(__VA_ARGS__), (status))
#define FAIL_HOST_MEMORY() FAIL(STATUS_OUT_OF_MEMORY, "out of host memory")
#define TRY(call)                                           \
  do {                                                      \
    Status tried_ = (call);                                 \
    if (__builtin_expect(tried_, STATUS_OK)) return tried_; \
  } while (0)
