/*
 * What `--io auto` means in this build: a back end that completes transfers in a random order, and
 * moves their bytes only then. So a buffer that is reused or read too soon spoils the output.
 */
#include "rig.h"

const char deferred_name[] = "late";
const bool deferred_moves_at_once = false;

uint64_t deferred_turn(const struct io_op *op)
{
    (void)op;
    return fault_random();
}

bool deferred_is_due(uint64_t turn, bool wait)
{
    (void)turn;
    return wait || fault_random() % 4 == 0;
}

WRAPPER(faro_status, io_backend_choose, (faro_io choice, const struct io_backend **backend))
{
    *backend = &deferred_backend;
    /* A host that refuses rings gets the fall-back, as with the real `auto`. */
    if (choice != FARO_IO_AUTO)
        return real_io_backend_choose(choice == FARO_IO_URING ? FARO_IO_AUTO : choice, backend);
    return FARO_OK;
}
