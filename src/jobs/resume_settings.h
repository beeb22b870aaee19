/* The settings that must stay the same from one attempt at a resumable job to the next. */
#ifndef JOBS_RESUME_SETTINGS_H
#define JOBS_RESUME_SETTINGS_H

#include "base/pack.h"
#include "jobs/request.h"

/* For resume_open(). The job has been planned. A failure is left in the packer's status. */
void resume_settings_pack(const struct job_type *type, const struct job_request *request,
                          struct packer *settings);

#endif
