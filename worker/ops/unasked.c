#include "worker/ops/ops.h"

enum verdict require_unasked_permit(struct pass *p, const char *change, millis latest_unix)
{
    return latest_unix != NEVER && pass_has_come(p, latest_unix) ? STEP_DONE : require_permit(p);
}
