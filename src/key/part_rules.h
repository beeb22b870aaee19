/* Binds a job's rules (key/key_rules.h) to the parts of a spec that key_spec.c is building. */
#ifndef KEY_PART_RULES_H
#define KEY_PART_RULES_H

#include "key/key_parts.h"

/* Gives `part`, which is to be the spec's next, the list that its column has, if any. */
faro_status part_find_order(const struct key_spec *spec, struct bytes header,
                            struct key_part *part);
/* Marks `part` for its list, for the locale or for the format of dates. */
faro_status part_apply_rules(const struct key_spec *spec, struct key_part *part);
/* What those add to the part's description. */
void part_print_rules(FILE *out, const struct key_spec *spec, const struct key_part *part);

/* For a spec that has all its parts: makes it partition by the rules' hash. */
faro_status spec_apply_hash(struct key_spec *spec);

#endif
