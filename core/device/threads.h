#pragma once

#include "base/status.h"

// Detached, and with signals blocked, so that the host's handlers run on the host's threads.
Status cpu_start_thread(const char *name, void *(*run)(void *), void *data);
