/* Every engine survives any answer to its HTTP calls and commands, and any log of its Jobs. */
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
    episode_run((struct episode){ moment, DAMAGE_REPLIES, input });
    return 0;
}
