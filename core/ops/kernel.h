// Running a user's own kernel on arrays.
#pragma once

#include "array/array.h"
#include "cuda/user_kernel.h"

// Compiles it for the call's device, and gives a copy with one reference, which threads may share.
Status kernel_define(Call *call, const UserKernel *definition, UserKernel **user);
void kernel_retain_definition(void *user);
void kernel_release_definition(void *user);

// There is an array or a scalar for each parameter, as that says. Those that are read have the values from before the
// launch, even where they overlap one that is written.
Status kernel_run(Call *call, const UserKernel *user, const KernelGrid *grid, const Operand *arguments);
