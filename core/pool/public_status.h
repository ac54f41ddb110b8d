// From the core's status codes to those that hosts see.
#pragma once

#include "base/status.h"
#include "gpulua_common.h"

gpulua_status public_status(Status status);
