#include "pool/public_status.h"

gpulua_status public_status(Status status) {
  switch (status) {
  case STATUS_OK: return GPULUA_OK;
  case STATUS_OUT_OF_MEMORY:
  case STATUS_COLLECT_FIRST: return GPULUA_OUT_OF_MEMORY;
  case STATUS_DEVICE: return GPULUA_DEVICE_ERROR;
  case STATUS_SYSTEM: return GPULUA_SYSTEM_ERROR;
  default: return GPULUA_INVALID;
  }
}
