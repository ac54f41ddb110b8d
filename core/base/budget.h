// A limit on the memory that one Lua state and its tasks hold. Whatever is charged remembers its budget, and any thread
// may refund it. NULL stands for no limit.
#pragma once

#include <stddef.h>

#include "base/status.h"

typedef struct Budget Budget;

// Who pays for what this thread takes. It is set only while a script's call is in the core.
extern _Thread_local Budget *thread_budget;

// NULL without memory.
Budget *budget_create(size_t limit);
// Nothing more is charged. It is freed with the last refund.
void budget_close(Budget *budget);

// For host memory behind a small Lua object. In place of NULL it gives a budget without a limit, which the whole
// process shares, so that states can see such memory grow.
Budget *budget_or_common(Budget *budget);
size_t budget_held(const Budget *budget);

Status budget_charge(Budget *budget, size_t bytes);
// For what is already taken, even if it passes the limit.
void budget_overdraw(Budget *budget, size_t bytes);
void budget_refund(Budget *budget, size_t bytes);
size_t budget_room(const Budget *budget);
size_t budget_limit(const Budget *budget);

// As malloc and free, at the cost of the thread's budget or the common one. A failure sets the message.
void *budget_malloc(size_t bytes);
void budget_free(void *memory);
