/* Passes survive any text for a resource, an operation or a child. */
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
    episode_run((struct episode){ moment, DAMAGE_OBJECTS, input });
    return 0;
}
