// Errors of tasks that no script has seen yet. Each is heeded or else reported, once. Safe on any thread.
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

typedef struct Failure {
  char *text; // with the traceback; NULL for lack of memory
  bool pending;
  TAILQ_ENTRY(Failure) link;
} Failure;

const char *failure_text(const Failure *failure);
void failure_note(Failure *failure);
// Both do nothing unless it is pending. The report goes to standard error.
void failure_heed(Failure *failure);
void failure_report(Failure *failure);

// Reports all that are pending, and returns whether the process has ever reported one.
bool report_task_failures(void);
