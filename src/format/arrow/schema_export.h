/* Makes Arrow schemas that own all their memory. */
#ifndef FORMAT_ARROW_SCHEMA_EXPORT_H
#define FORMAT_ARROW_SCHEMA_EXPORT_H

#include "format/arrow/fields.h"

/*
 * Copies the texts and flags of `model`, and makes its number of children, which start as zeroes.
 * So does the dictionary, if `model` has one.
 */
faro_status arrow_schema_make(const struct ArrowSchema *model, struct ArrowSchema *out);

/* After a failure of either, *out has been released. */
faro_status arrow_schema_copy(const struct ArrowSchema *from, struct ArrowSchema *out);
faro_status arrow_schema_export(const struct arrow_fields *fields, struct ArrowSchema *out);

#endif
