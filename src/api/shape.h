/* What a writer's options say about its maps, and how a dataset's schema records that. */
#ifndef API_SHAPE_H
#define API_SHAPE_H

#include "api/framing.h"
#include "shuffle/manifest.h"

/* Copies and checks the caller's options, and spells out their defaults. */
faro_status shape_read(faro_writer_options *options, const faro_writer_options *given);
/* It points to nothing, and so may be copied. */
struct schema shape_schema(const faro_writer_options *options);
/* FARO_E_ARGUMENT unless a map with the one schema belongs in a dataset with the other. */
faro_status shape_match(const struct schema *map, const struct schema *dataset);

struct framing shape_framing(const struct schema *schema);

#endif
