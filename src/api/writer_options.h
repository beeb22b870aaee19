/* What a writer's options say about its maps, and how a dataset's schema records that. */
#ifndef API_WRITER_OPTIONS_H
#define API_WRITER_OPTIONS_H

#include "dataset/manifest.h"
#include "format/framing.h"

/* Copies and checks the caller's options, and spells out their defaults. */
faro_status writer_options_read(faro_writer_options *options, const faro_writer_options *given);
/* It points to nothing, and so may be copied. */
struct schema schema_of_options(const faro_writer_options *options);
/* FARO_E_ARGUMENT unless a map with the one schema belongs in a dataset with the other. */
faro_status schemas_match(const struct schema *map, const struct schema *dataset);

struct framing framing_of_schema(const struct schema *schema);

#endif
