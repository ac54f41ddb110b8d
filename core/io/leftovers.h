// Temporary files that are removed if the process exits while they are being written.
#pragma once

#include "base/status.h"

// The name is borrowed until it is forgotten.
Status leftovers_note(const char *name);
// Takes any name that was not noted too, and NULL.
void leftovers_forget(const char *name);
