// Pieces of a storage kept on the host, so that single elements cost no transfer each. Writes wait in their page
// until anything else uses the storage. Both functions run under the storage's lock.
#pragma once

#include "array/storage.h"

Status pages_flush(Storage *storage, Evaluator *evaluator);
// Forgets them, and any writes that still wait.
void pages_drop(Storage *storage);
