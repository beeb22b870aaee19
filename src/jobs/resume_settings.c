#include "jobs/resume_settings.h"

#include <inttypes.h>
#include <stdio.h>

#include "jobs/output_options.h"
#include "jobs/resume/identity.h"

/* An option's values in the order given, or "on" for one that takes none. */
static void note_option(const struct job_request *request, const struct option_spec *option,
                        struct packer *settings)
{
    char name[64];
    snprintf(name, sizeof name, "{%s}", option->name);
    pack_string(settings, bytes_of_string(name));
    struct packer values = {.budget = settings->budget};
    for (size_t i = 0; i < request->given_count; i++) {
        const struct given_option *given = &request->given[i];
        if (!given->option->name || strcmp(given->option->name, option->name) != 0)
            continue;
        pack_bytes(&values, bytes_of_string(values.size ? "\n" : ""));
        pack_bytes(&values, bytes_of_string(!given->text   ? "on"
                                            : *given->text ? given->text
                                                           : "\"\""));
    }
    pack_string(settings, packed_bytes(&values));
    settings->status = settings->status ?: values.status;
    region_free(&values.space);
}

/* A list and a locale count by what they hold, and not by their names alone. */
static void note_rules(const struct job_request *request, struct packer *settings)
{
    static const char *const names[] = {"date-format", "order", "locale", "hash", "hash-types"};
    const struct key_rules *rules = &request->rules;
    if (!rules->date_format && !rules->order_count && !rules->locale && !rules->hash)
        return;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        note_option(request, &(struct option_spec){.name = names[i]}, settings);
    identity_note(settings, "the digest of {order}'s files", "%.0" PRIx64,
                  key_rules_digest_orders(rules));
    identity_note(settings, "the locale's digest", "%.0" PRIx64,
                  rules->locale ? key_locale_digest(rules->locale) : 0);
}

static bool is_rule(const struct option_spec *option)
{
    return option->offset - REQUEST(rules) < sizeof(struct key_rules);
}

void resume_settings_pack(const struct job_type *type, const struct job_request *request,
                          struct packer *settings)
{
    const struct option_spec *tables[] = {type->options, shard_options_of(type), record_options};
    identity_note(settings, "faro's release", "%s", FARO_VERSION);
    identity_note(settings, "the command", "%s", type->name);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        FOR_EACH_OPTION (option, tables[i])
            if (option->name && !option->incidental && !is_rule(option))
                note_option(request, option, settings);
    identity_note(settings, "the format", "%s",
                  request->reading->raw ? ""
                                        : format_name(&request->operation.inputs[0]->format).text);
    identity_note(settings, "the seed", "%.0" PRIx64,
                  request->seed_given ? request->operation.seed : 0);
    note_rules(request, settings);
}
