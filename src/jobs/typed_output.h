/* Typed rows may leave a job as Parquet, as map outputs or as Arrow. These check that they can. */
#ifndef JOBS_TYPED_OUTPUT_H
#define JOBS_TYPED_OUTPUT_H

#include "jobs/request.h"

/* Before the output is planned: refuses text, and keeps typed rows from becoming text. */
faro_status typed_output_require(struct job_request *request);
/* After that, if its rows are typed: refuses the options and types that do not suit the output. */
faro_status typed_output_check(const struct job_request *request, bool gives_arrow);

#endif
