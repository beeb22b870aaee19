/* The options that every command has, and the engine that they describe. */
#ifndef FARO_RESOURCES_H
#define FARO_RESOURCES_H

#include "command.h"

/* For a struct resource_settings. The second is only for commands that have a plan to show. */
extern const struct option_spec resource_options[], explain_options[];

faro_status resources_open_engine(const struct resource_settings *settings,
                                  struct faro_engine **engine);

#endif
