/* A record or journal is refused with its field, or can be stored again and harms no pass. */
#include "tests/fuzz/episode.h"

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    moments_make();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span input = INPUT(data, size);
    struct moment *moment = moments_take(&input);
    episode_run((struct episode){ moment, DAMAGE_STATE, input });
    return 0;
}
